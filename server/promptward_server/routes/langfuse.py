"""Langfuse's routes for reading prompts."""

from fastapi import APIRouter

router = APIRouter(tags=["langfuse"])
