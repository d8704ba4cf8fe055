"""Talking to the relays of studio.toml, and to no other. A connection lasts one call."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import nostr_sdk as sdk

from studio.errors import ToolError
from studio.library.server_tables import Nostr
from studio.text import unknown
from studio.tools.nostr.specs import DEFAULT_EVENTS

Result = TypeVar("Result")

_MOST_FROM_A_RELAY = 1000
_busy: list[Any] = []


class Relays:
    """Queries and sends on every configured relay at once."""

    def __init__(self, settings: Nostr, secret: str | None, seconds: float) -> None:
        self.settings, self.seconds = settings, seconds
        try:
            self.identity = sdk.Keys.parse(secret) if secret else None
        except sdk.NostrSdkError:
            raise ToolError(f"{settings.key_env} is not a secret key; give it as nsec1… or hex") from None

    async def query(self, arguments: dict[str, Any]) -> dict[str, Any]:
        limit = int(arguments.get("limit", DEFAULT_EVENTS))
        wanted = self._filter(arguments).limit(limit)
        answers, failed = await self._on_each(
            lambda relay: relay.fetch_events(wanted, max_events=_MOST_FROM_A_RELAY)
        )
        if not answers:
            raise ToolError(f"no relay answered: {_listed(failed)}")
        received = [event for events in answers.values() for event in events]
        events = await asyncio.to_thread(_trusted, received, wanted)
        return {"events": events[:limit], **({"failed_relays": failed} if failed else {})}

    async def send(self, to: str, message: str) -> dict[str, Any]:
        """A NIP-17 message. It counts as sent only when a relay has said that it took it."""
        recipient, contacts = self._person(to), self.settings.contacts
        if contacts and recipient.to_hex() not in (self._person(name).to_hex() for name in contacts):
            raise ToolError(f"messages may go only to [nostr] contacts: {', '.join(contacts)}")
        try:
            wrap, *own_copy = self._wraps(recipient, message)
        except sdk.NostrSdkError as error:
            raise ToolError(f"the message cannot be encrypted ({_said(error)}); try a shorter one") from None

        async def publish(relay: Any) -> None:
            await relay.send_event(wrap, wait_for_ok=True)
            # The message is delivered, so a relay that refuses the sender's copy is no reason to send it again.
            with suppress(sdk.NostrSdkError, TimeoutError):
                for copy in own_copy:
                    await asyncio.wait_for(relay.send_event(copy, wait_for_ok=True), self.seconds / 4)

        accepted, failed = await self._on_each(publish)
        if not accepted:
            raise ToolError(f"no relay confirmed the message: {_listed(failed)}")
        sent = {"to": recipient.to_bech32(), "id": wrap.id().to_hex(), "relays": list(accepted)}
        return sent | ({"failed_relays": failed} if failed else {})

    def _wraps(self, recipient: Any, message: str) -> list[Any]:
        """NIP-17 wraps one rumor for the recipient and again for the sender, whose other clients show it."""
        assert self.identity is not None
        sender = self.identity.public_key()
        builder = sdk.EventBuilder(sdk.Kind(14), message).tags([sdk.Tag.parse(["p", recipient.to_hex()])])
        rumor = builder.finalize_unsigned(sender).ensure_id()
        readers = [recipient] if recipient == sender else [recipient, sender]
        return [sdk.nip59_make_gift_wrap(self.identity, reader, rumor) for reader in readers]

    def _tag_value(self, tag: str, value: str) -> str:
        """Tags hold hex. The NIP-19 forms, and their nostr: links, are only for display."""
        bare = value.strip().removeprefix("nostr:")
        if tag in "pP":
            return str(self._person(bare).to_hex())
        if tag in "aAq" and bare.startswith("naddr1"):
            place = sdk.Nip19Coordinate.from_bech32(bare).coordinate()
            return f"{place.kind().as_u16()}:{place.public_key().to_hex()}:{place.identifier()}"
        return _event_id(bare) if tag in "eEq" and bare.startswith(("note1", "nevent1")) else value

    def _person(self, name: str) -> Any:
        contacts = self.settings.contacts
        try:
            key = contacts.get(name, name).strip().removeprefix("nostr:")
            is_profile = key.startswith("nprofile1")
            return sdk.Nip19Profile.from_bech32(key).public_key() if is_profile else sdk.PublicKey.parse(key)
        except sdk.NostrSdkError:
            if name in contacts:
                raise ToolError(f"contact {name} in studio.toml is not an npub or hex public key") from None
            remedy = "give an npub or hex key, or a name from [nostr] contacts"
            raise ToolError(unknown("contact", name[:100], contacts, remedy)) from None

    def _filter(self, arguments: dict[str, Any]) -> Any:
        try:
            fields = {
                "kinds": [int(kind) for kind in arguments.get("kinds", ())],
                "authors": [self._person(name).to_hex() for name in arguments.get("authors", ())],
                "ids": [_event_id(id) for id in arguments.get("ids", ())],
                **{key: int(arguments.get(key, 0)) for key in ("since", "until")},
            }
            for tag, values in arguments.get("tags", {}).items():
                fields[f"#{tag}"] = [self._tag_value(tag, value) for value in values]
            return sdk.Filter.from_json(json.dumps({key: value for key, value in fields.items() if value}))
        except sdk.NostrSdkError as error:
            raise ToolError(f"that is not a valid filter: {_said(error)}") from None

    async def _on_each(
        self, work: Callable[[Any], Awaitable[Result]]
    ) -> tuple[dict[str, Result], dict[str, str]]:
        """Each relay's answer or failure. The SDK's calls on all relays at once keep quiet about failures."""
        answers, failed = {}, {}
        builder = sdk.ClientBuilder()
        client = (
            builder.authenticator(sdk.SignerAuthenticator(self.identity)) if self.identity else builder
        ).build()

        async def ask(address: str) -> None:
            try:
                async with asyncio.timeout(self.seconds):
                    await client.add_relay(url := sdk.RelayUrl.parse(address))
                    relay = await client.relay(url)
                    await relay.try_connect()
                    answers[address] = await work(relay)
            except TimeoutError:
                failed[address] = f"no answer within {self.seconds:g} s"
            except sdk.NostrSdkError as error:
                failed[address] = _said(error)

        try:
            with _callbacks_on_this_loop(client):
                await asyncio.gather(*map(ask, dict.fromkeys(self.settings.relays)))
        finally:
            await client.shutdown()
        return answers, failed


@contextmanager
def _callbacks_on_this_loop(client: Any) -> Iterator[None]:
    """The SDK answers a relay's challenge from its own thread, on one global loop that must not go stale."""
    _busy.append(client)
    sdk.uniffi_set_event_loop(asyncio.get_running_loop())
    try:
        yield
    finally:
        _busy.remove(client)
        if not _busy:
            sdk.uniffi_set_event_loop(None)


def _event_id(text: str) -> str:
    bare = text.strip().removeprefix("nostr:")
    is_event = bare.startswith("nevent1")
    return str(
        (sdk.Nip19Event.from_bech32(bare).event_id() if is_event else sdk.EventId.parse(bare)).to_hex()
    )


def _trusted(received: Iterable[Any], wanted: Any) -> list[dict[str, Any]]:
    """The signed events that were asked for, newest first, and of a replaceable one only its latest version."""
    events = [json.loads(item.as_json()) for item in received if wanted.match_event(item) and item.verify()]
    latest: dict[Any, dict[str, Any]] = {}
    # In a tie the lower id wins.
    for event in sorted(events, key=lambda event: (-event["created_at"], event["id"])):
        del event["sig"]
        latest.setdefault(_address(event), event)
    return list(latest.values())


def _address(event: dict[str, Any]) -> Any:
    kind = event["kind"]
    if 30_000 <= kind < 40_000:
        return (
            kind,
            event["pubkey"],
            next((tag[1] for tag in event["tags"] if tag[:1] == ["d"] and tag[1:]), ""),
        )
    return (kind, event["pubkey"]) if kind in (0, 3) or 10_000 <= kind < 20_000 else event["id"]


def _said(error: Any) -> str:
    return str(error[0])


def _listed(failed: dict[str, str]) -> str:
    return "; ".join(f"{address}: {reason}" for address, reason in failed.items())
