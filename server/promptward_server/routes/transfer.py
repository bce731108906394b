"""Export and import of a whole registry."""

from fastapi import APIRouter

router = APIRouter(tags=["transfer"])
