"""A client for Retake. The messages of its API are in `retake.v1`."""

from retake._async import AsyncClient
from retake._connection import Tls
from retake._errors import InvalidRequestError, RetakeError
from retake._sync import Client

__all__ = ["AsyncClient", "Client", "InvalidRequestError", "RetakeError", "Tls"]
