"""The monitor's events, for a terminal."""

from dercast.monitoring import MonitorEvent
from dercast.reports.formatting import format_percent, format_timestamp, wrap_text


def format_event(event: MonitorEvent) -> str:
    text = event.message
    if event.cause:
        text = f"{event.cause} on channel {event.channel}. {text}"
    elif event.interval:
        text += f" Its 90% interval is {' to '.join(map(format_percent, event.interval))}."
    return wrap_text(text, f"{format_timestamp(event.time):>7}  {event.event:10}")
