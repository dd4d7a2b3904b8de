"""Runs batches through the official SDKs, which check every answer strictly: batches.py URL KEY MODEL... > seen.json."""

import json
import sys
import time

import anthropic
import openai

CHAT = "/v1/chat/completions"


def question(model):
    return {"model": model, "max_tokens": 20, "messages": [{"role": "user", "content": "Ça va?"}]}


def ended(retrieve, has_ended):
    for _ in range(400):
        if has_ended(batch := retrieve()):
            return batch
        time.sleep(0.1)
    raise TimeoutError("The batch did not end.")


def through_openai(client, model):
    line = {"custom_id": "é", "method": "POST", "url": CHAT, "body": question(model)}
    file = client.files.create(file=("in.jsonl", json.dumps(line).encode()), purpose="batch")
    made = client.batches.create(input_file_id=file.id, endpoint=CHAT, completion_window="24h", metadata={"a": "b"})
    batch = ended(lambda: client.batches.retrieve(made.id), lambda each: each.status == "completed")
    assert next(iter(client.batches.list(limit=1))) == batch
    result = json.loads(client.files.content(batch.output_file_id).text)
    assert result["custom_id"] == "é"
    return result["response"]["body"]["choices"][0]["message"]["content"]


def through_anthropic(client, model):
    batches = client.messages.batches
    made = batches.create(requests=[{"custom_id": "a", "params": question(model)}])
    batch = ended(lambda: batches.retrieve(made.id), lambda each: each.processing_status == "ended")
    assert list(batches.list(limit=1)) == [batch]
    [line] = batches.results(batch.id)
    assert batches.delete(batch.id).id == batch.id
    return line.result.message.content[0].text


def main(url, key, *models):
    options = {"api_key": key, "max_retries": 0, "_strict_response_validation": True}
    ways = [
        (through_openai, openai.OpenAI(base_url=f"{url}/v1", **options)),
        (through_anthropic, anthropic.Anthropic(base_url=url, **options)),
    ]
    json.dump([run(client, model) for run, client in ways for model in models], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
