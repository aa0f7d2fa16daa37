"""Reads LoCoMo (snap-research/locomo): long conversations, and questions with the turns that answer them."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The category of questions that have no answer.
ADVERSARIAL = 5


@dataclass
class Question:
    text: str
    # Places among the conversation's turns.
    evidence: set[int]


@dataclass
class Conversation:
    turns: list[str]
    questions: list[Question]


def read(file: Path) -> list[Conversation]:
    """In the order of their numbers, from either of the two forms that were published."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            names = sorted(name for name in archive.namelist() if name.endswith(".json"))
            samples = [json.loads(archive.read(name)) for name in names]
    else:
        samples = sorted(json.loads(file.read_bytes()), key=lambda sample: sample["sample_id"])
    return [conversation(sample) for sample in samples]


def conversation(sample: dict[str, Any]) -> Conversation:
    parts = sample.get("conversation", sample)
    sessions = sorted(int(found[1]) for key in parts if (found := re.fullmatch(r"session_(\d+)", key)))
    turns = [turn for session in sessions for turn in parts[f"session_{session}"]]
    places = {turn["dia_id"]: place for place, turn in enumerate(turns)}
    questions = []
    for asked in sample["qa"]:
        # A few entries name several turns in one string, or a turn that does not exist.
        named = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
        evidence = {places[name] for name in named if name in places}
        if evidence and asked["category"] != ADVERSARIAL:
            questions.append(Question(asked["question"], evidence))
    return Conversation([f"{turn['speaker']}: {turn['text']}" for turn in turns], questions)
