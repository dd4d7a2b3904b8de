"""Talks until a budget ends the session: realtime_session.py URL KEY MODEL > summary.json."""

import base64
import json
import sys

import openai
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosed

# The gateway writes or edits these, so they must pass the SDK's validation.
WRITTEN = {
    "session.created",
    "session.updated",
    "input_audio_buffer.timeout_triggered",
    "response.done",
    "error",
}
EVENTS = TypeAdapter(RealtimeServerEvent)
BYTES_PER_SECOND = 48_000

url, key, model = sys.argv[1:]
validated = set()


def wait_for(connection, *types):
    while True:
        frame = connection.recv_bytes()
        event = connection.parse_event(frame)
        if event.type in WRITTEN:
            validated.add(EVENTS.validate_json(frame).type)
        if event.type in types:
            return event


def append(connection, speech_seconds, silent_seconds):
    sound = b"\1" * speech_seconds * BYTES_PER_SECOND + bytes(
        silent_seconds * BYTES_PER_SECOND
    )
    connection.input_audio_buffer.append(audio=base64.b64encode(sound).decode())


with openai.OpenAI(base_url=url, api_key=key).realtime.connect(model=model) as session:
    turns = {"type": "server_vad", "idle_timeout_ms": 5_000}
    session.session.update(
        session={
            "type": "realtime",
            "model": model,
            "audio": {"input": {"turn_detection": turns}},
        }
    )
    content = [{"type": "input_text", "text": "Hello."}]
    session.conversation.item.create(
        item={"type": "message", "role": "user", "content": content}
    )
    session.response.create(response={"output_modalities": ["text"]})
    wait_for(session, "response.done")
    append(session, 0, 6)
    while (last := wait_for(session, "response.done", "error")).type != "error":
        append(session, 1, 1)
    try:
        wait_for(session)
    except ConnectionClosed as closed:
        print(
            json.dumps(
                {
                    "validated": sorted(validated),
                    "code": last.error.code,
                    "close": closed.rcvd.code,
                }
            )
        )
