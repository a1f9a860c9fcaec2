# What the runner's scripts are written in. The calls that follow are generated.
set -euo pipefail

# explain NAMESPACE RELEASE. Says what keeps each pod from starting, since nobody can look inside the cluster yet.
explain() {
  kubectl --namespace "$1" get deployments --selector "app.kubernetes.io/instance=$2" \
    --output 'jsonpath={range .items[*].status.conditions[?(@.type=="ReplicaFailure")]}{.message}{"\n"}{end}'
  kubectl --namespace "$1" get pods --selector "app.kubernetes.io/instance=$2" --output go-template='
{{- range .items}}Pod {{.metadata.name}}: {{.status.phase}}{{"\n"}}
{{- range .status.conditions}}{{if eq (print .reason) "Unschedulable"}}  {{.message}}{{"\n"}}{{end}}{{end}}
{{- range .status.initContainerStatuses}}{{template "container" .}}{{end}}
{{- range .status.containerStatuses}}{{template "container" .}}{{end}}
{{- end}}
{{- define "container"}}{{if not .ready}}{{$name := .name}}{{$restarts := .restartCount}}
{{- with .state.waiting}}  {{$name}} ({{$.image}}): {{.reason}} {{or .message ""}}{{"\n"}}{{end}}
{{- with or .state.terminated .lastState.terminated}}  {{$name}} ended with {{.reason}}, exit code {{.exitCode}}; restarts: {{$restarts}}{{"\n"}}{{end}}
{{- end}}{{end}}'
}

# show_pod NAMESPACE RELEASE. The events of the first pod that is not ready, and the end of its log.
show_pod() {
  local pod container uid
  read -r pod uid container < <(kubectl --namespace "$1" get pods --selector "app.kubernetes.io/instance=$2" \
    --output 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}/{.metadata.name} {.metadata.uid} {.status.initContainerStatuses[?(@.ready==false)].name} {.status.containerStatuses[?(@.ready==false)].name}{"\n"}{end}' |
    grep -v '^True/' | cut -d/ -f2) || return 0
  echo "The events of $pod:"
  kubectl --namespace "$1" get events --field-selector "involvedObject.uid=$uid" --sort-by .metadata.creationTimestamp \
    --output 'jsonpath={range .items[*]}  {.reason}: {.message}{"\n"}{end}' | tail -n 8 || true
  [[ -z "$container" ]] && return
  echo "The last log lines of its container ${container%% *}:"
  kubectl --namespace "$1" logs "$pod" --container "${container%% *}" --tail 15 2>&1 | sed 's/^/  /' || true
}

# Helm 3, which AKS's runner may have, knows none of the flags for applying on the server.
for_helm_4() {
  [[ "$(helm version --short)" == v3.* ]] || echo "$@"
}

# applying NAMESPACE RELEASE. A first install leaves CRDs that exist alone. Later ones take back whatever
# was changed by hand in the release's own objects.
applying() {
  if helm history "$2" --namespace "$1" --max 1 >/dev/null 2>&1; then
    for_helm_4 --server-side=true --force-conflicts --skip-crds
  else
    for_helm_4 --server-side=false
  fi
}

# Slipway shows the last of these lines while the script runs.
waiting_for() {
  [[ "$*" == "${last_wait:-}" ]] || echo "slipway-waiting $*"
  last_wait=$*
}

# await_deletions KUBECTL-GET-ARGUMENTS... Whatever is applied to an object that is being deleted goes with it.
await_deletions() {
  local try going
  for try in $(seq 150); do
    going=$(kubectl get "$@" --ignore-not-found --output go-template='
{{- define "one"}}{{if .metadata.deletionTimestamp}}{{.kind}} {{.metadata.name}} to be deleted.
{{- with .metadata.finalizers}} Its finalizers: {{.}}.{{end}}
{{- if eq .kind "Namespace"}}{{range .status.conditions}}{{if eq .status "True"}} {{.message}}.{{end}}{{end}}{{end}}
{{- " "}}{{end}}{{end}}
{{- if eq .kind "List"}}{{range .items}}{{template "one" .}}{{end}}{{else}}{{template "one" .}}{{end}}')
    [[ -z "$going" ]] && return
    waiting_for "$going"
    sleep 2
  done
  echo "Gave up waiting for $going"
  return 1
}

# await_namespace NAMESPACE RELEASE
await_namespace() {
  await_deletions namespace "$1"
  await_deletions services,deployments --namespace "$1" --selector "app.kubernetes.io/instance=$2"
}

credentials() {
  kubectl apply --server-side --force-conflicts --filename credentials.json
  # A binding's role cannot be changed back, so one that has been pointed elsewhere is made anew.
  if [[ "$(kubectl get clusterrolebinding zop-system --ignore-not-found --output 'jsonpath={.roleRef.name}')" != cluster-admin ]]; then
    kubectl delete clusterrolebinding zop-system --ignore-not-found
  fi
}

# install NAMESPACE UNFINISHED-SELECTOR HELM-ARGUMENTS...
install() {
  local namespace=$1 unfinished=$2 try
  shift 2
  waiting_for "Helm to install $3"
  for try in 0 1 2 3; do
    sleep $((try * try))
    kubectl --namespace "$namespace" delete secret --selector "$unfinished" >/dev/null &&
      helm "$@" $(applying "$namespace" "$3") >/dev/null && return
  done
  return 1
}

# await NAMESPACE RELEASE. Gives up early on pods that cannot be pulled or keep crashing, and then goes back
# to the revision before, whose pods have been serving all along.
await() {
  local try state failures=0
  if [[ -z "$(kubectl --namespace "$1" get deployment --selector "app.kubernetes.io/instance=$2" --output name)" ]]; then
    echo "The chart of $2 made no Deployment with its label."
    return 1
  fi
  waiting_for "the pods of $2"
  # On EKS a new pod of Traefik is ready only once the load balancer says so, which takes minutes.
  for try in $(seq 60); do
    kubectl --namespace "$1" rollout status deployment --selector "app.kubernetes.io/instance=$2" \
      --timeout 10s >/dev/null 2>&1 && return
    sleep 1
    state=$(explain "$1" "$2") || true
    waiting_for "the pods of $2. ${state//$'\n'/ }"
    [[ "$state" =~ CrashLoop|restarts:\ [2-9]|ImageInspectError|InvalidImageName ]] && failures=$((failures + 3))
    [[ "$state" =~ ImagePull ]] && failures=$((failures + 1))
    if ((failures > 5)); then break; fi
  done
  echo "The pods of $2 did not become ready."
  explain "$1" "$2" || true
  show_pod "$1" "$2"
  if helm rollback "$2" --namespace "$1" $(for_helm_4 --server-side=true --force-conflicts) >/dev/null 2>&1; then
    echo "Went back to the release that was running."
  fi
  return 1
}

# await_identity NAMESPACE RELEASE VARIABLE. A pod that is admitted before its cloud identity has
# spread gets no credentials, and has to be made again.
await_identity() {
  local try pods
  for try in $(seq 20); do
    await "$1" "$2"
    pods=$(kubectl --namespace "$1" get pods --selector "app.kubernetes.io/instance=$2" \
      --output 'jsonpath={range .items[*]}{.metadata.name} {.spec.containers[*].env[*].name}{"\n"}{end}' |
      awk -v variable="$3" 'index($0, variable) == 0 {print $1}')
    [[ -z "$pods" ]] && return
    sleep "$try"
    kubectl --namespace "$1" delete pod $pods >/dev/null
  done
  echo "The pods of $2 never got their cloud identity."
  return 1
}

# report NAMESPACE-OF-TRAEFIK
report() {
  local try address
  waiting_for "Traefik's load balancer"
  for try in $(seq 300); do
    address=$(kubectl --namespace "$1" get service traefik \
      --output 'jsonpath={.status.loadBalancer.ingress[0].hostname} {.status.loadBalancer.ingress[0].ip}')
    [[ "$address" != " " ]] && break
    sleep 1
  done
  if [[ "$address" == " " ]]; then
    echo "Traefik was given no load balancer."
    kubectl --namespace "$1" get events --field-selector involvedObject.kind=Service,type=Warning
    return 1
  fi
  echo "slipway-output address" $address
  echo "slipway-output ca $(kubectl --namespace zop-system get configmap zop-system-ca \
    --output 'jsonpath={.data.ca\.crt}' | base64 | tr -d '\n')"
}

# uninstall NAMESPACE RELEASE. A load balancer's Service must be gone before its controller goes.
uninstall() {
  waiting_for "$2 and its load balancer, if it has one, to be deleted"
  # AKS can run this twice at once, and the Helm that loses fails on a record that the other has purged.
  helm uninstall "$2" --namespace "$1" --ignore-not-found ||
    { sleep 1 && helm uninstall "$2" --namespace "$1" --ignore-not-found; }
  kubectl --namespace "$1" delete service --selector "app.kubernetes.io/name=$2" --ignore-not-found --timeout 5m
}

remove_namespace() {
  waiting_for "the namespace $1 to be deleted"
  kubectl delete namespace "$1" --ignore-not-found --timeout 5m
}

