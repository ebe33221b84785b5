"""Joints from pixels."""
