"""CSST-AQP, a file for each part of its paper. Unless a docstring says otherwise, tensors are origin × site × hour ×
channel."""

from helpers.models.csst.model import CsstAqp

__all__ = ["CsstAqp"]
