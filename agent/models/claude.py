"""Claude, through the anthropic SDK. Importing this module takes seconds, so only a runner does."""

import os
from contextlib import closing

import anthropic
import httpx2
import msgspec

from ...store.providers import ANTHROPIC, read_key
from .base import ModelError, Prompt, Reply
from .messages import read_reply, request_body
from .transport import CONNECT_SECONDS, RequestBody, idle_limit, read_events, status_error


class Claude:
    def __init__(self) -> None:
        self._client = _new_client()
        self._was_cut_short = False

    def reply(self, prompt: Prompt) -> Reply:
        idle_seconds = idle_limit(prompt.max_tokens)
        with closing(self._send(prompt, idle_seconds)) as response:
            reply = read_reply(read_events(response.iter_bytes(), idle_seconds))
        self._was_cut_short = False
        return reply

    def _send(self, prompt: Prompt, idle_seconds: float) -> httpx2.Response:
        # `messages.stream` would copy the whole history at every step, which by step 500 takes longer than all else.
        body = RequestBody(msgspec.json.encode(request_body(prompt)))
        try:
            if self._was_cut_short:  # a signal can leave a client's connections in any state
                self._client = _new_client()
            self._was_cut_short = True
            return self._client.post(
                "/v1/messages",
                content=body,
                options={"headers": body.headers, "timeout": httpx2.Timeout(idle_seconds, connect=CONNECT_SECONDS)},
                cast_to=object,
                stream=True,
                stream_cls=anthropic.Stream[object],
            ).response
        except anthropic.APIStatusError as error:
            raise status_error(error.status_code, error.response.headers, error.body) from error
        except anthropic.APIConnectionError as error:
            raise body.failure(error.__cause__ or error) from error
        except anthropic.AnthropicError as error:  # the credentials of a profile could not be had
            raise ModelError(str(error), "fatal", of_account=True) from error
        except Exception as error:  # the SDK lets through those of a proxy, and of a header that cannot be encoded
            raise body.failure(error) from error


def has_profile() -> bool:
    """Whether the SDK finds credentials with no key in the environment."""
    try:
        return _new_client().credentials is not None
    except anthropic.AnthropicError:
        return False


def _new_client() -> anthropic.Anthropic:
    key_variable, token_variable = ANTHROPIC.key_variables
    api_key = read_key(key_variable) or None
    auth_token = None if api_key else read_key(token_variable) or None
    base_url = None  # the SDK's profile may name one
    if ANTHROPIC.url_variable in os.environ:
        base_url = ANTHROPIC.base_url
    return anthropic.Anthropic(api_key=api_key, auth_token=auth_token, base_url=base_url, max_retries=0)
