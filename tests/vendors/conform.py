"""Checks recorded exchanges against the types in the vendors' own packages. It uses no network."""

import collections
import collections.abc
import json
import sys
import types
import typing
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import anthropic.types
import botocore.session
import openai.types
import openai.types.chat
import openai.types.responses
import pydantic
import typing_extensions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from google.genai import types as gemini

Json = dict[str, Any]

# What the scripted vendor's provider signs with.
AWS_KEYS = Credentials("AKIDEXAMPLE", "vendor-key-0123456789")
BEDROCK = (
    botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("ConverseStream")
)


class Misfit(Exception):
    pass


def fit(value: Any, kind: Any, path: str = "request") -> None:
    """Holds JSON to a request type. Unlike pydantic on these types, it refuses unknown members."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (object, Any):
        return
    if origin in (typing.Union, types.UnionType):
        fit_one_of(value, arguments, path)
    elif origin in (typing.Required, typing.NotRequired, typing.Annotated):
        fit(value, arguments[0], path)
    elif origin in (typing.Literal, typing_extensions.Literal):
        require(value in arguments, path, f"{value!r} is not one of {arguments}")
    elif typing_extensions.is_typeddict(kind):
        require(isinstance(value, dict), path, f"is not a {kind.__name__}")
        members = typing_extensions.get_type_hints(kind, include_extras=True)
        required = {name for name, hint in members.items() if is_required(hint)}
        require(
            value.keys() <= members.keys(), path, f"{kind.__name__} has no {value.keys() - members.keys()}"
        )
        require(required <= value.keys(), path, f"{kind.__name__} needs {required - value.keys()}")
        for name, member in value.items():
            fit(member, members[name], f"{path}.{name}")
    elif origin in (dict, collections.abc.Mapping):
        require(isinstance(value, dict), path, "is not an object")
    elif origin is not None:
        require(isinstance(value, list), path, "is not a list")
        for index, item in enumerate(value):
            fit(item, arguments[0], f"{path}[{index}]")
    else:
        require(type(value) is kind or (kind is float and type(value) is int), path, f"is not {kind}")


def is_required(hint: object) -> bool:
    return typing.get_origin(hint) is typing.Required


def fit_one_of(value: Any, choices: tuple[Any, ...], path: str) -> None:
    misfits = []
    for choice in choices:
        try:
            return fit(value, choice, path)
        except Misfit as misfit:
            misfits.append(misfit)
    # The choice that got furthest is the one that was meant.
    raise max(misfits, key=lambda misfit: len(misfit.args[0]))


def require(holds: bool, path: str, fault: str) -> None:
    if not holds:
        raise Misfit(path, fault)


def parse_all(kind: Any, events: list[Any]) -> None:
    adapter = pydantic.TypeAdapter(kind)
    for event in events:
        if event != "[DONE]" and "error" not in event:
            adapter.validate_python(event)


def check_anthropic(exchange: Json, body: Json) -> None:
    fit(without_sampling(body), anthropic.types.message_create_params.MessageCreateParamsStreaming)
    parse_all(anthropic.types.RawMessageStreamEvent, exchange["events"])


def without_sampling(body: Json) -> Json:
    """The package has dropped these options, which only earlier models take. oa sends them only when set."""
    return {name: value for name, value in body.items() if name not in ("temperature", "top_p")}


def check_openai(exchange: Json, body: Json) -> None:
    if exchange["url"].endswith("/embeddings"):
        fit(body, openai.types.EmbeddingCreateParams)
        parse_all(openai.types.CreateEmbeddingResponse, exchange["events"])
    elif exchange["url"].endswith("/responses"):
        fit(body, openai.types.responses.response_create_params.ResponseCreateParamsStreaming)
        parse_all(openai.types.responses.ResponseStreamEvent, exchange["events"])
    else:
        # Compatible servers add this member, and oa sends it only to one that wrote it.
        for message in body["messages"]:
            message.pop("reasoning_content", None)
        fit(body, openai.types.chat.completion_create_params.CompletionCreateParamsStreaming)
        parse_all(openai.types.chat.ChatCompletionChunk, exchange["events"])


class GeminiRequest(pydantic.BaseModel):
    """The package has a type for each member, and none for the whole."""

    model_config = pydantic.ConfigDict(extra="forbid")
    contents: list[gemini.Content]
    generationConfig: gemini.GenerationConfig
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] = []


def check_gemini(exchange: Json, body: Json) -> None:
    if "requests" in body:
        for request in body["requests"]:
            gemini.Content.model_validate(request["content"])
        parse_all(gemini.EmbedContentResponse, exchange["events"])
    else:
        GeminiRequest.model_validate_json(exchange["body"])
        parse_all(gemini.GenerateContentResponse, exchange["events"])


def check_bedrock(exchange: Json, body: Json) -> None:
    check_signature(exchange)
    _, _, model, operation = urlsplit(exchange["url"]).path.split("/")
    # AWS publishes no types for the bodies that its embedding models take.
    if operation == "converse-stream":
        request = {**body, "modelId": unquote(model)}
        validate_parameters(request, BEDROCK.input_shape)
        check_enums(request, BEDROCK.input_shape)
        for event in exchange["events"]:
            validate_parameters(event, BEDROCK.output_shape.members["stream"])
            check_enums(event, BEDROCK.output_shape.members["stream"])


def check_enums(value: Any, shape: Any) -> None:
    """botocore's validator leaves these to the service."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            check_enums(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            check_enums(item, shape.member)
    elif shape.type_name == "string" and shape.enum:
        require(value in shape.enum, shape.name, f"{value!r} is not one of {shape.enum}")


def check_signature(exchange: Json) -> None:
    sent = exchange["headers"]
    fields = dict(field.split("=") for field in sent["authorization"].split(" ", 1)[1].split(", "))
    headers = {name: sent[name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest("POST", exchange["url"], headers=headers, data=exchange["body"].encode())
    request.context["timestamp"] = sent["x-amz-date"]
    signer = SigV4Auth(AWS_KEYS, "bedrock", "us-east-1")
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    require(fields["Signature"] == expected, "authorization", "botocore signs it differently")


CHECKS = {
    "anthropic": check_anthropic,
    "openai": check_openai,
    "openai-compatible": check_openai,
    "bedrock": check_bedrock,
    "gemini": check_gemini,
}


def refuses(exchange: Json, body: Json) -> Exception | None:
    try:
        CHECKS[exchange["kind"]](
            {**exchange, "body": json.dumps(body)} if "spoilt" in body else exchange, body
        )
    except (Misfit, pydantic.ValidationError, botocore.exceptions.ParamValidationError) as error:
        return error
    return None


def main() -> int:
    checked: collections.Counter[str] = collections.Counter()
    faults = []
    for file in sorted(Path(sys.argv[1]).glob("*.json")):
        exchange = json.loads(file.read_text(encoding="utf-8"))
        body = json.loads(exchange["body"])
        checked[exchange["kind"]] += 1
        if error := refuses(exchange, body):
            faults.append(f"{file.name}: {error}\n{exchange['body']}")
        elif "requests" not in body and not refuses(exchange, {**body, "spoilt": True}):
            faults.append(f"{file.name}: the check also passes a request with an unknown member")
    faults += [f"no exchange of kind {kind} was recorded" for kind in CHECKS if not checked[kind]]
    print(*faults, f"{len(faults)} faults in these exchanges: {dict(checked)}", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
