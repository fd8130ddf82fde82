"""What each destination is owed: the difference between what is true and what it has been told.

This is the only place that decides who hears what. It does no input or output, and applying it twice changes nothing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from recallwatch.channels.conversations import Conversation, ConversationKey, conversations_of
from recallwatch.channels.notification import Notification, Silence
from recallwatch.channels.routing import Destination
from recallwatch.incidents.events import Event, IncidentKey
from recallwatch.incidents.next_steps import AFTER_A_RECOVERED_RUN
from recallwatch.signals.records import derived_id


@dataclass(frozen=True)
class Truth:
    news: Sequence[Event] = ()  # what runs have announced since the last delivery, in order
    open: Mapping[IncidentKey, Event] = field(default_factory=dict)  # as the events that would open them today
    endings: Mapping[IncidentKey, Event] = field(default_factory=dict)  # those that announced a recovery
    silences: Mapping[IncidentKey, Silence] = field(default_factory=dict)
    # Recoveries to send unasked, when the record of who heard of their incidents is lost.
    stray_endings: Sequence[Event] = ()
    # Only for these monitors is `open` known to be complete, so only their incidents may be closed.
    judged: Collection[str] = ()
    removed: Collection[str] = ()


def reconcile(
    told: Sequence[Notification],
    truth: Truth,
    destinations: Sequence[Destination],
    now: datetime,
    doubted: Collection[str] = (),
) -> list[Notification]:
    """A copy of `told`, with what is owed added as pending. A page whose id is `doubted` is sent again."""
    # A channel whose variable is not set is taken to lead where its last page went.
    last_address = {page.channel: page.address for page in told if not page.closes}
    destinations = [replace(to, address=to.address or last_address.get(to.channel, "")) for to in destinations]
    record = _Record(_readdressed(told, destinations), truth, now)
    record.withdraw_silenced()
    for event in truth.news:
        for destination in destinations:
            record.pass_on(event, destination)
    for event in truth.open.values():
        for destination in destinations:
            record.bring_up_to_date(event, destination, doubted)
    for event in truth.stray_endings:
        for destination in destinations:
            record.close_in_case(event, destination)
    for key, conversation in list(record.conversations.items()):
        last = conversation.notifications[-1]
        if last.event.monitor in truth.judged or last.event.monitor in truth.removed:
            if not any(destination.is_addressee_of(last) for destination in destinations):
                record.take_leave(conversation)
            elif conversation.may_be_open and key.incident not in truth.open:
                record.close(conversation)
    return record.notifications


def _readdressed(told: Sequence[Notification], destinations: Sequence[Destination]) -> list[Notification]:
    """Copies, in which unfinished business has followed its destination to the name and address that it has now."""
    copies: list[Notification] = []
    conversations = conversations_of(told)
    known = {(key.address, key.incident) for key in conversations}
    for key, conversation in conversations.items():
        heirs = [] if conversation.is_settled else _heirs(conversation, destinations)
        if not heirs:
            copies += map(replace, conversation.notifications)
        for heir in heirs:
            # What was queued for another address knows nothing of what this one has heard.
            is_superseded = heir.address != key.address and (heir.address, key.incident) in known
            for old in conversation.notifications:
                own_id = old.notification_id if heir is heirs[0] else derived_id(old.notification_id, heir.address)
                status = "withdrawn" if old.pending and is_superseded else old.status
                copies.append(replace(_addressed(old, heir), notification_id=own_id, status=status))
    return sorted(copies, key=lambda copy: copy.position)


def _heirs(conversation: Conversation, destinations: Sequence[Destination]) -> list[Destination]:
    last = conversation.notifications[-1]
    namesakes = [found for found in destinations if found.channel == last.channel]
    if not last.address:
        return namesakes
    unchanged = [found for found in namesakes if found.is_addressee_of(last)]
    renamed = [found for found in destinations if found.address == last.address]
    # What never arrived anywhere is for the corrected address. One recipient's mail is not another's.
    corrected = [] if conversation.has_arrived or last.recipient else namesakes
    return (unchanged or renamed or corrected)[:1]


def _addressed(notification: Notification, to: Destination) -> Notification:
    return replace(notification, channel=to.channel, address=to.address, recipient=to.recipient, settings=to.settings)


class _Record:
    def __init__(self, notifications: list[Notification], truth: Truth, now: datetime) -> None:
        self.notifications, self.conversations = notifications, conversations_of(notifications)
        self._truth, self._now = truth, now

    def withdraw_silenced(self) -> None:
        for told in self.notifications:
            if told.pending and not told.closes and told.event.incident in self._truth.silences:
                told.status, told.error = "withdrawn", "held back by a silence"

    def pass_on(self, event: Event, destination: Destination) -> None:
        conversation = self._conversation(event, destination)
        if conversation.has(event.event_id):
            return
        if event.event == "resolved":
            # A recovery goes to those who heard of the trouble, however the routing has changed since.
            if conversation.may_be_open:
                self._queue(event, destination)
        elif self._may_hear(event, destination):
            opening = self._truth.open.get(event.incident)
            if event.event == "opened":
                if conversation.last_word is None:  # old news, as in a restored store, must not reopen what is closed
                    self._queue(event, destination)
            elif conversation.is_open:
                self._queue(event, destination)
            elif opening:
                self._queue(opening.with_update(event), destination)

    def bring_up_to_date(self, opening: Event, destination: Destination, doubted: Collection[str]) -> None:
        if not self._may_hear(opening, destination):
            return
        last = self._conversation(opening, destination).last_word
        if last is None or last.closes or (last.delivered and last.notification_id in doubted):
            self._queue(opening, destination)
        elif len(opening.alerts) > len(last.event.alerts):
            event_id = derived_id(opening.incident_id, "updated", len(opening.alerts))
            self._queue(replace(opening, event="updated", event_id=event_id), destination)

    def close(self, conversation: Conversation) -> None:
        last = conversation.notifications[-1]
        if last.event.monitor in self._truth.removed:
            why = "its monitor was renamed or removed"
        else:
            why = "the latest run does not find it"
        ending = self._truth.endings.get(last.event.incident) or _closing(conversation, why)
        self._queue(ending, _destination_of(last))

    def close_in_case(self, ending: Event, destination: Destination) -> None:
        if destination.wants(ending) and not self._conversation(ending, destination).notifications:
            self._queue(ending, destination)

    def take_leave(self, conversation: Conversation) -> None:
        """Of a destination that the configuration no longer has, which would never hear of the recovery."""
        last = conversation.notifications[-1]
        may_have_heard = bool(last.address) or conversation.has_arrived
        for told in conversation.notifications:
            if told.pending and not (told.closes and may_have_heard):
                told.status, told.error = "withdrawn", "the channel was removed, or leads elsewhere now"
        if may_have_heard and not last.closes:
            why = "recallwatch no longer reports here. It may still be open: see `recallwatch alerts`"
            self._queue(_closing(conversation, why), _destination_of(last))

    def _may_hear(self, event: Event, destination: Destination) -> bool:
        return destination.wants(event) and event.incident not in self._truth.silences

    def _key(self, event: Event, destination: Destination) -> ConversationKey:
        return ConversationKey(destination.channel, destination.address, event.incident)

    def _conversation(self, event: Event, destination: Destination) -> Conversation:
        return self.conversations.get(self._key(event, destination), Conversation([]))

    def _times_closed(self, key: ConversationKey) -> int:
        """At this address under other names too, and at any if the address is not known yet."""
        return sum(
            conversation.times_closed
            for other, conversation in self.conversations.items()
            if other.incident == key.incident and key.address in ("", other.address)
        )

    def _queue(self, event: Event, destination: Destination) -> None:
        key = self._key(event, destination)
        conversation = self.conversations.setdefault(key, Conversation([]))
        if times := self._times_closed(key):  # a receiver that drops repeats would take the first time's id for one
            event = replace(event, event_id=f"{event.event_id}-{times + 1}")
        position = self.notifications[-1].position + 1 if self.notifications else 1
        own_id = derived_id(event.event_id, key, position, self._now)
        owed = _addressed(Notification(event, key.channel, self._now, own_id, position), destination)
        conversation.notifications.append(owed)
        self.notifications.append(owed)


def _destination_of(told: Notification) -> Destination:
    return Destination(told.channel, told.address, told.recipient, settings=told.settings)


def _closing(conversation: Conversation, why: str) -> Event:
    opening = conversation.notifications[0].event
    was = opening.summary.removeprefix(f"{opening.monitor}: ")
    event_id = derived_id(opening.incident_id, "closed", why)
    summary = f"{opening.monitor}: Closed, since {why}. It was: {was}"
    step = AFTER_A_RECOVERED_RUN
    return Event("resolved", event_id, opening.incident_id, opening.monitor, opening.severity, summary, [], [], step)
