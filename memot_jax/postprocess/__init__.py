"""Offline steps that improve finished tracks."""
