"""Imported by the server that forks runners: it pays once for the slow imports, and for the SDK's first reply."""

import os
from contextlib import closing
from unittest import mock

import jsonschema  # noqa: F401
import pytest  # noqa: F401

from goalkeep.agent.models.base import Prompt
from goalkeep.agent.models.claude import Claude

from . import in_process  # noqa: F401
from .api import Api
from .project import KEY

with closing(Api()) as api, mock.patch.dict(os.environ, {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": KEY}):
    for tools in ([{"name": "finish"}], []):
        Claude().reply(Prompt("any", "", [{"role": "user", "content": "Hello"}], 1_000, tools))
