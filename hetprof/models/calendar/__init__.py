"""CalendarGNN and CalendarGNN-Attn (Wang et al., KDD 2020): item -> session -> unit -> pattern -> user."""

from hetprof.models.calendar.model import Calendar, CalendarAttention

__all__ = ["Calendar", "CalendarAttention"]
