"""Measures the share of a question's evidence that memory puts in its top 10, and how long it takes.

Everything goes through the HTTP API of a real `oa dev`: each of LoCoMo's conversations becomes a user,
each turn a note, and each question a search. The ranking is tuned on the first, third and every other
conversation, so only the rest say how good it is.
"""

import argparse
import itertools
import secrets
import statistics
import sys
import tempfile
import time
import urllib.parse
from contextlib import ExitStack
from pathlib import Path

import locomo
from locomo import Conversation
from recall import Api, create_team, running, use_embeddings

EMBEDDINGS = Path(__file__).parents[1] / "discovery" / "embeddings.py"
# The share to beat on the held-out half, without and with embeddings.
FLOORS = {False: 0.57, True: 0.62}
MOST_NOTES = 10_000
TIMED_SEARCHES = 200
# For the 95th percentile, with the time to embed the query.
CEILING_MS = 50


def remember(team: Api, user: str, texts: list[str]) -> list[str]:
    """One at a time, since notes that are next to each other help each other."""
    return [team.send("POST", "/memories", {"user": user, "text": text})["id"] for text in texts]


def search(team: Api, user: str, query: str) -> set[str]:
    wanted = urllib.parse.urlencode({"user": user, "q": query, "limit": 10})
    return {note["id"] for note in team.send("GET", f"/memories?{wanted}")["items"]}


def shares(team: Api, conversation: Conversation) -> list[float]:
    """For each question, the share of its evidence that is found."""
    user = secrets.token_hex(8)
    ids = remember(team, user, conversation.turns)
    return [
        len(search(team, user, question.text) & {ids[place] for place in question.evidence})
        / len(question.evidence)
        for question in conversation.questions
    ]


def milliseconds(team: Api, conversations: list[Conversation]) -> list[float]:
    """Of warm searches, for a user with as many notes as one can have."""
    user = secrets.token_hex(8)
    turns = itertools.cycle(turn for conversation in conversations for turn in conversation.turns)
    # Numbered, so that no two are the same.
    remember(team, user, [f"{next(turns)} ({number})" for number in range(MOST_NOTES)])
    first, *questions = [question for conversation in conversations for question in conversation.questions]
    search(team, user, first.text)
    times = []
    for question in questions[:TIMED_SEARCHES]:
        start = time.perf_counter()
        search(team, user, question.text)
        times.append((time.perf_counter() - start) * 1000)
    return times


def measure(team: Api, conversations: list[Conversation], embedded: bool) -> bool:
    use_embeddings(team, embedded)
    found = [shares(team, conversation) for conversation in conversations]
    tuning, held_out, both = (
        statistics.fmean(itertools.chain(*part)) for part in (found[::2], found[1::2], found)
    )
    times = milliseconds(team, conversations)
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    faults = []
    if held_out <= FLOORS[embedded]:
        faults.append(f"not above {FLOORS[embedded]}")
    if slow >= CEILING_MS:
        faults.append(f"not under {CEILING_MS} ms")
    label = "words and embeddings" if embedded else "words"
    figures = f"{tuning:10.3f}{held_out:10.3f}{both:10.3f}{median:10.1f}{slow:10.1f}"
    print(f"{label:22}{figures}", *faults, sep="  ", flush=True)
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="locomo10.json or locomo10.zip")
    parser.add_argument("--oa", default="oa", help="the oa binary")
    arguments = parser.parse_args()
    try:
        conversations = locomo.read(arguments.locomo)
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"cannot read LoCoMo from {arguments.locomo}: {error}")

    with ExitStack() as stack:
        embeddings = stack.enter_context(running([sys.executable, str(EMBEDDINGS)], r"^(http://127\S+)\n"))
        data, token = stack.enter_context(tempfile.TemporaryDirectory()), secrets.token_hex(32)
        dev = [arguments.oa, "dev", "--listen=127.0.0.1:0", f"--data={data}"]
        url = stack.enter_context(running(dev, r"listening on (\S+)\s", OA_ADMIN_TOKEN=token))
        team = create_team(Api(url, token), {"embeddings": embeddings}, [])

        turns = sum(len(conversation.turns) for conversation in conversations)
        questions = sum(len(conversation.questions) for conversation in conversations)
        print(f"{turns} turns, {questions} questions; times are among {MOST_NOTES} notes")
        headings = ("tuning", "held out", "all", "p50 ms", "p95 ms")
        print(f"{'evidence in top 10':22}" + "".join(f"{heading:>10}" for heading in headings), flush=True)
        results = [measure(team, conversations, embedded) for embedded in (False, True)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
