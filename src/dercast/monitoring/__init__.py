"""Alerts on the faults of a live audio stream."""

from dercast.monitoring.events import MonitorEvent
from dercast.monitoring.monitor import Monitor

__all__ = ["Monitor", "MonitorEvent"]
