"""The real handlers, wired as on Lambda and run one at a time, with each AWS call's function noted."""

import copy
import json
from contextlib import ExitStack
from dataclasses import dataclass, replace
from email.message import Message
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

from botocore.client import BaseClient
from botocore.exceptions import ClientError

from slipway.clouds.aws import signin
from slipway.clouds.aws.site import tag_dict
from slipway.pricing.feeds.base import Endpoints
from slipway.services import prices
from slipway.store.tokens import NewToken
from slipway_embedded import gateway
from slipway_embedded.machines import lambda_context
from slipway_functions import runtime
from slipway_sandbox.aws import motolink
from slipway_sandbox.aws.service import Refusal
from slipway_sandbox.web import Request
from tests.support import roles

_OWN_KEY = "AKIAFUNCTION"
_SEND = BaseClient._make_api_call


@dataclass(frozen=True)
class Recorded:
    function: str
    # Signed with the function's own role, and not with the connected account's.
    own: bool
    service: str
    operation: str
    region: str
    params: dict
    # Of what the call names, by id, as they were just before it.
    tags: dict


def strings_in(value):
    if isinstance(value, dict | list | tuple):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


class Stack:
    """The table and the vault are moto's. Executions and invocations wait in a queue until `settle`."""

    def __init__(self, rig):
        self.rig, self.calls, self.requests = rig, [], []
        self._function, self._queue, self._exit = None, [], ExitStack()

    def __enter__(self):
        url = self.rig.sandbox.details.url
        environment = {
            "AWS_ACCESS_KEY_ID": _OWN_KEY,
            "AWS_SECRET_ACCESS_KEY": "unused",
            "AWS_REGION": roles.REGION,
            "SLIPWAY_ACCOUNT_ID": roles.ACCOUNT,
            "SLIPWAY_AWS_ENDPOINT_URL": url,
            "SLIPWAY_PREFIX": roles.PREFIX,
            "SLIPWAY_TABLE": roles.PREFIX,
            "SLIPWAY_PARTITION": "aws",
            "SLIPWAY_EGRESS_ADDRESS": "127.0.0.1",
            "SLIPWAY_DEAD_LETTER_QUEUE": f"{url}/{roles.ACCOUNT}/{roles.QUEUE}",
            "LAMBDA_TASK_ROOT": "unused",
        }
        with patch.dict("os.environ", environment), patch.object(runtime, "system_clock", self.rig.clock):
            wired = runtime._from_lambda()
        runtime.install(
            replace(wired, helm_binary=self.rig.runtime.helm_binary, sleep=self.rig.runtime.sleep)
        )
        self._exit.callback(runtime.install, None)
        feeds = Endpoints(aws=url, **{cloud: f"{url}/_prices/{cloud}" for cloud in ("gcp", "azure", "oci")})
        in_the_sandbox = SimpleNamespace(model_validate=lambda _: feeds)
        self._exit.enter_context(patch.object(prices, "Endpoints", in_the_sandbox))
        self._exit.enter_context(patch.object(BaseClient, "_make_api_call", lambda *call: self._watch(*call)))
        # moto copies the whole table for each transaction, though ours never change an item in place.
        same = patch("moto.dynamodb.models.dynamo_type.Item.__deepcopy__", lambda item, _: item, create=True)
        self._exit.enter_context(same)
        motolink._client("dynamodb", roles.REGION).create_table(
            TableName=roles.PREFIX,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            KeySchema=[
                {"AttributeName": "pk", "KeyType": "HASH"},
                {"AttributeName": "sk", "KeyType": "RANGE"},
            ],
        )
        self.state = wired.state
        self._token = self.state.tokens.mint(NewToken(subject="ann", role="admin")).token
        return self

    def __exit__(self, *_):
        self._exit.close()

    def invoke(self, function, event):
        module, name = roles.FUNCTIONS[function]["handler"].rsplit(".", 1)
        return self._as(function, lambda: getattr(import_module(module), name)(event, lambda_context()))

    def api(self, method, path, body=None, headers=None, succeeds=True):
        message = Message()
        for name, value in ({"Authorization": f"Bearer {self._token}"} | (headers or {})).items():
            message[name] = value
        data = b"" if body is None else json.dumps(body).encode()
        request = Request(method=method, target=path, headers=message, body=data)
        status, _, reply = self._as("api", lambda: gateway.respond(request))
        assert status < (300 if succeeds else 500), (method, path, reply)
        self.requests.append((method, path.partition("?")[0]))
        return json.loads(reply)

    def settle(self, until=lambda job: False):
        """Runs all that has been started, as Lambda and the state machines would. Returns the last job."""
        job = None
        while self._queue:
            function, event = self._queue.pop(0)
            if function:
                self.invoke(function, event)
            else:
                job = self.drive(event["jobId"], until)
        return job

    def abandon(self):
        self._queue.clear()

    def drive(self, job_id, until=lambda job: False):
        while (job := self.state.jobs.get(job_id)).active and not until(job):
            step = job.current_step.name
            result = self.invoke(step.value, {"jobId": job.id, "run": job.run})
            patient = self.rig.tools or step == "stepValidate"
            self.rig.runtime.sleep(result["waitSeconds"] * (1 if patient else 15))
        return job

    def _as(self, function, work):
        # Each function has a process of its own, and so signs in by itself.
        if function not in (call.function for call in self.calls[-1:]):
            signin._sessions.clear()
        self._function = function
        try:
            return work()
        finally:
            self._function = None

    def _watch(self, client, operation, params):
        if client.meta.endpoint_url != self.rig.sandbox.details.url:
            return _SEND(client, operation, params)
        service, region = client.meta.service_model.service_name, client.meta.region_name
        own = client._request_signer._credentials.access_key == _OWN_KEY
        if self._function:
            tags = {} if own else self._tags(service, operation, region, params)
            self.calls.append(
                Recorded(self._function, own, service, operation, region, copy.deepcopy(params), tags)
            )
        if not own:
            return _SEND(client, operation, params)
        try:
            return self._answer(service, operation, region, params)
        except ClientError as error:
            raise client.exceptions.from_code(error.response["Error"]["Code"])(
                error.response, operation
            ) from None

    def _answer(self, service, operation, region, params):
        match service, operation:
            case "stepfunctions", "StartExecution":
                self._queue.append((None, json.loads(params["input"])))
            case "stepfunctions", "DescribeExecution":
                return {"status": "ABORTED"}
            case "lambda", "Invoke":
                function = params["FunctionName"].removeprefix(f"{roles.PREFIX}-")
                self._queue.append((function, json.loads(params["Payload"])))
            case "events", "PutEvents":
                return {"FailedEntryCount": 0}
            case "sqs", "SendMessage":
                pass
            case "dynamodb" | "secretsmanager", _:
                # moto's DynamoDB is not atomic under threads, as the real one is.
                with self.rig.world.lock:
                    return _SEND(motolink._client(service, region), operation, params)
            case _:
                return _SEND(self.rig.client(service, region), operation, params)
        return {}

    def _tags(self, service, operation, region, params):
        ask, tags = self.rig.aws.moto, {}
        with self.rig.world.lock:
            if service == "ec2" and not operation.startswith("Describe") and (named := strings_in(params)):
                wanted = [{"Name": "resource-id", "Values": [name for name in named if "*" not in name]}]
                for tag in ask(region, "ec2:DescribeTags", Filters=wanted)["Tags"]:
                    tags.setdefault(tag["ResourceId"], {})[tag["Key"]] = tag["Value"]
                for (_, name), endpoint in self.rig.aws.ec2.guard_duty.endpoints.items():
                    tags[name] = tag_dict(endpoint)
            if service == "secretsmanager":
                try:
                    found = ask(region, "secretsmanager:DescribeSecret", SecretId=params["SecretId"])
                except Refusal:
                    return {}
                tags[params["SecretId"]] = {tag["Key"]: tag["Value"] for tag in found.get("Tags", [])}
        return tags
