"""Whatever is changed, lost or down on the way, each destination ends up believing exactly what is open."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from recallwatch.channels.notification import Silence
from recallwatch.channels.reconciliation import Truth, reconcile
from recallwatch.channels.routing import Destination
from recallwatch.incidents.events import Event


class World:
    """Monitors, a store, the record of what was told, and the places that channels lead to."""

    def __init__(self, seed):
        self.random, self.now, self.count = random.Random(seed), datetime(2025, 1, 1, tzinfo=UTC), 0
        self.monitors, self.channels = ["m0", "m1"], {"c0": "a0", "c1": "a1"}
        self.open, self.news, self.endings, self.backup = {}, [], {}, ({}, [], {})
        self.silenced, self.down, self.unset, self.told = set(), set(), set(), []
        self.believed, self.heard = {}, {}  # by address

    def name(self, prefix):
        self.count += 1
        return f"{prefix}-{self.count}"

    def pick(self, among):
        return self.random.choice(sorted(among))

    def open_incident(self):
        incident = self.name("incident")
        event = Event("opened", f"{incident}-opened", incident, self.pick(self.monitors), "page", "It fell", [{}])
        self.open[event.incident] = event
        self.news.append(event)

    def update_incident(self):
        if self.open:
            key = self.pick(self.open)
            self.open[key] = replace(self.open[key], alerts=[*self.open[key].alerts, {}])
            self.news.append(replace(self.open[key], event="updated", event_id=self.name("update")))

    def resolve_incident(self):
        if self.open:
            opening = self.open.pop(self.pick(self.open))
            self.endings[opening.incident] = replace(opening, event="resolved", event_id=f"{opening.incident_id}-end")
            self.news.append(self.endings[opening.incident])

    def add_channel(self):
        """Perhaps at an address that an earlier channel had."""
        unused = set(self.believed) - set(self.channels.values())
        self.channels[self.name("channel")] = self.pick({self.name("address"), *unused})

    def rename_channel(self):
        self.channels[self.name("channel")] = self.channels.pop(self.pick(self.channels))

    def repoint_channel(self):
        self.channels[self.pick(self.channels)] = self.name("address")

    def remove_channel(self):
        if len(self.channels) > 1:
            del self.channels[self.pick(self.channels)]

    def rename_monitor(self):
        self.monitors.remove(self.pick(self.monitors))
        self.monitors.append(self.name("monitor"))

    def back_up(self):
        self.backup = dict(self.open), list(self.news), dict(self.endings)

    def restore(self):
        self.open, self.news, self.endings = (part.copy() for part in self.backup)

    def toggle_silence(self):
        self.silenced ^= {self.pick(self.open)} if self.open else set()

    def toggle_outage(self):
        self.down ^= {self.pick(self.channels.values())}

    def toggle_variable(self):
        self.unset ^= {self.pick(self.channels)}

    def run(self):
        self.now += timedelta(1)
        self.open = {key: event for key, event in self.open.items() if key.monitor in self.monitors}
        silences = dict.fromkeys(self.silenced & set(self.open), Silence(self.now, "known"))
        removed = {told.event.monitor for told in self.told} - set(self.monitors)
        truth = Truth(self.news, self.open, self.endings, silences, judged=self.monitors, removed=removed)
        destinations = [
            Destination(name, "" if name in self.unset else address, monitors=frozenset(self.monitors))
            for name, address in self.channels.items()
        ]
        self.told = reconcile(self.told, truth, destinations, self.now)
        assert reconcile(self.told, truth, destinations, self.now) == self.told
        self.news = []
        for owed in (told for told in self.told if told.pending):
            if owed.address and owed.address not in self.down and owed.channel not in self.unset:
                assert owed.closes or owed.event.incident not in silences
                self.receive(owed.address, owed.event)
                owed.status = "delivered"

    def receive(self, address, event):
        believed, heard = self.believed.setdefault(address, set()), self.heard.setdefault(address, set())
        if event.event_id not in heard:  # receivers are told that they may drop repeats
            heard.add(event.event_id)
            believed.discard(event.incident) if event.event == "resolved" else believed.add(event.incident)


INCIDENTS = [World.open_incident, World.update_incident, World.resolve_incident]
MISHAPS = [
    *(World.add_channel, World.rename_channel, World.repoint_channel, World.remove_channel, World.rename_monitor),
    *(World.back_up, World.restore, World.toggle_silence, World.toggle_outage, World.toggle_variable),
]


@pytest.mark.parametrize("first_seed", [0, 1400])
def test_every_destination_ends_up_with_what_is_open_and_abandoned_ones_with_nothing(first_seed):
    for seed in range(first_seed, first_seed + 200):
        world = World(seed)
        for _ in range(40):
            world.random.choice([*INCIDENTS * 2, *MISHAPS, *[World.run] * 8])(world)
        world.silenced, world.down, world.unset = set(), set(), set()
        world.run()
        for address in {*world.believed, *world.channels.values()}:
            expected = set(world.open) if address in world.channels.values() else set()
            assert world.believed.get(address, set()) == expected, seed
        assert not any(told.pending for told in world.told), seed


@pytest.mark.parametrize("change", [World.rename_channel, World.restore, World.run])
def test_nobody_is_paged_again_for_what_they_know(change):
    world = World(0)
    world.open_incident()
    world.back_up()
    world.run()
    change(world)
    world.run()
    assert len(world.told) == len(world.channels)
