"""Submits a request with a stock Kafka client, and prints the job's events up to its last."""

import json
import os
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

kafka = {"bootstrap.servers": os.environ["REELFARM_KAFKA"]}
farm, request, state = os.getenv("REELFARM_FARM", "reelfarm"), json.loads(sys.argv[1]), None
producer, events = Producer(kafka), Consumer({**kafka, "group.id": "example"})
producer.produce(f"{farm}.requests", json.dumps(request))
producer.flush()
events.assign([TopicPartition(f"{farm}.events", 0, OFFSET_BEGINNING)])
while state not in ("done", "failed", "cancelled"):
    event = json.loads(events.consume(1)[0].value() or "{}")
    if event.get("id") == request["id"]:
        print(state := event["state"], event.get("video") or event.get("reason", ""))
