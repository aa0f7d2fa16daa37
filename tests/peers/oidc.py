"""Signs in with `oidc-provider`, and judges by what it and the ledger saw. Start it with tests/peers/oidc."""

import json
import secrets
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from browser import RETURN_URL, Browser
from check import expect
from oidc_peers import SECRET, Gate, Issuer, Ledger
from scripted import MODEL, Scripted

KINDS = ("mcp-servers", "apis")
RUNS, CALLS = 5, 10
# The life of a token that is meant to expire.
SHORT_SECONDS = 3
PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class Started:
    id: str
    entries: list[str]


class Team(Scripted):
    """Each source of tools has an agent of the same name."""

    def __init__(self, binary: str, tools: Path, stack: ExitStack) -> None:
        super().__init__(binary, stack)
        self.issuer = Issuer(self, tools)
        self.ledger = Ledger(self, self.issuer)
        self.set_end_users()

    def set_end_users(self, **fields: object) -> None:
        self.request("PATCH", "settings", {"end_users": {"return_url": RETURN_URL, **fields}}).json()

    def connect(self, kind: str, auth: str, **fields: object) -> str:
        name = f"{kind}-{auth}"
        if kind == "apis":
            fields |= {"openapi": self.ledger.document(), "issuer": self.issuer.url, "scopes": ["ledger"]}
        else:
            fields |= {"url": f"{self.ledger.url}/mcp"}
        self.api(kind, {"name": name, "auth": auth, **fields})
        if auth == "oauth" or (auth, kind) == ("oauth_user", "mcp-servers"):
            Browser("member").login(self, f"{kind}/{name}")
        grants = {kind.replace("-", "_"): [{"name": name, "allow": ["add"]}]}
        self.api("agents", {"name": name, "model": MODEL, **grants})
        return name

    def start(self, source: str, user: str | None = None, calls: int = 1) -> Started:
        entries = [secrets.token_hex(8) for _ in range(calls)]
        script = json.dumps([[f"{source}__add", {"entry": entry}] for entry in entries])
        run = {"agent": source, "input": script} | ({"user": user} if user else {})
        return Started(self.api("runs", run)["id"], entries)

    def start_many(self, source: str, user: str) -> list[Started]:
        return [self.start(source, user, CALLS) for _ in range(RUNS)]

    def pending(self, run: Started) -> Any:
        waits = self.api(f"runs/{run.id}?wait=25")["pending_waits"]
        expect("the kinds of the run's waits", {wait["kind"] for wait in waits}, {"sign_in"})
        return waits[0]

    def sign_in(self, wait: Any, user: str) -> None:
        browser, token = Browser(user), self.token(user, wait["agent"])
        code = browser.code_from(self.api(f"waits/{wait['id']}", token=token)["url"])
        expect("the forms that the user filled in", browser.forms, ["login", "consent"])
        expect(
            "the wait's status", self.api(f"waits/{wait['id']}", {"code": code}, token)["status"], "answered"
        )

    def token(self, user: str, agent: str) -> str:
        return str(self.api(f"users/{user}/tokens", {"agents": [agent]})["token"])

    def results(self, run: Started) -> list[str]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (found := self.api(f"runs/{run.id}?wait=25"))["status"] in ("queued", "running"):
            expect("whether the run is in time", time.monotonic() < deadline, True)
        expect(f"the status of {found}", found["status"], "succeeded")
        return list(json.loads(found["output"]))

    def made_once(self, runs: list[Started], by: str) -> None:
        for run in runs:
            for entry, result in zip(run.entries, self.results(run), strict=True):
                expect(f"who made the call that gave {result!r}", self.ledger.authors(entry), [by])
                expect(f"whether {result!r} is the ledger's reply", f"added {entry}" in result, True)

    def expired_user(self, source: str) -> str:
        """A new user, who has signed in and whose access token has since expired."""
        user = f"user-{secrets.token_hex(4)}"
        self.issuer.token_seconds = SHORT_SECONDS
        run = self.start(source, user)
        self.sign_in(self.pending(run), user)
        self.made_once([run], user)
        self.issuer.outlast_tokens()
        self.ledger.refusals.clear()
        return user


def ok(what: str) -> None:
    print(f"ok     {what}", flush=True)


def jwts(team: Team) -> None:
    team.api("agents", {"name": "support", "model": MODEL})
    run = {"agent": "support", "input": "{}"}
    first, second = (team.issuer.sign_in("app", user, "urn:app") for user in ("first", "second"))
    foreign = team.issuer.sign_in("other-app", "first", "urn:other-app")
    for kind, audience in (("id_token", "app"), ("access_token", "urn:app")):
        team.set_end_users(issuer=team.issuer.url, audience=audience, agents=["support"])
        path = f"runs/{team.api('runs', run, first[kind])['id']}"
        ended = team.api(f"{path}?wait=25", token=first[kind])
        expect("the run's user and status", (ended["user"], ended["status"]), ("first", "succeeded"))
        expect("the status for another user", team.request("GET", path, token=second[kind]).status, 404)
        expect("another user's runs", team.api("runs", token=second[kind])["items"], [])
        expect("the status for another app", team.request("GET", path, token=foreign[kind]).status, 401)
        expect("the status of a member's route", team.request("GET", "agents", token=first[kind]).status, 403)
        ok(f"an {kind} is its user's token, and opens nothing of another's")


def team_login(team: Team) -> None:
    for kind in KINDS:
        team.issuer.token_seconds = SHORT_SECONDS
        source = team.connect(kind, "oauth")
        team.issuer.outlast_tokens()
        team.made_once([team.start(source), team.start(source, "first")], "member")
        expect("the refreshes", team.issuer.statuses("refresh_token"), [200])
        team.request("DELETE", f"{kind}/{source}/login").json()
        run = team.start(source)
        team.results(run)
        expect("who called after signing out", team.ledger.authors(run.entries[0]), [])
        ok(f"{kind}: `oauth` registers, logs in, refreshes and signs out")


def client_credentials(team: Team) -> None:
    for kind in KINDS:
        team.issuer.token_seconds = SHORT_SECONDS
        source = team.connect(kind, "client_credentials", client_id="machine", client_secret=SECRET)
        team.made_once([team.start(source)], "machine")
        team.issuer.outlast_tokens()
        team.made_once(team.start_many(source, "first"), "machine")
        expect("the token requests", team.issuer.statuses("client_credentials"), [200])
        ok(f"{kind}: `client_credentials` fetches one new token for {RUNS * CALLS} calls")


def user_sign_in(team: Team) -> None:
    for kind in KINDS:
        source = team.connect(kind, "oauth_user")
        first, second, nobodys = team.start(source, "first"), team.start(source, "second"), team.start(source)
        code = Browser("first").code_from(team.pending(first)["url"])
        misplaced = team.request("POST", f"waits/{team.pending(second)['id']}", {"code": code})
        expect("the status of a code on another user's wait", misplaced.status, 422)
        team.sign_in(team.pending(second), "second")
        team.made_once([second, team.start(source, "second")], "second")
        expect("who called before the code was posted", team.ledger.authors(first.entries[0]), [])
        team.api(f"waits/{team.pending(first)['id']}", {"code": code})
        team.made_once([first], "first")
        team.results(nobodys)
        expect("who called for a run with no user", team.ledger.authors(nobodys.entries[0]), [])
        team.request("DELETE", f"users/first/sign-ins/{source}").json()
        team.pending(team.start(source, "first"))
        ok(f"{kind}: `oauth_user` calls as each user, once they have consented and their code is posted")


def refresh(team: Team) -> None:
    for kind in KINDS:
        source = team.connect(kind, "oauth_user")
        for team.issuer.tells_expiry in (True, False):
            user = team.expired_user(source)
            team.made_once(team.start_many(source, user), user)
            expect("the refreshes", team.issuer.statuses("refresh_token"), [200])
            how = "known" if team.issuer.tells_expiry else "not known"
            refused = len(team.ledger.refusals)
            ok(f"{kind}: {RUNS * CALLS} calls on a token {how} to have expired: {refused} 401s, one refresh")


def kill_at(team: Team, source: str, gate: Gate) -> str:
    """Kills oa when one of 50 calls reaches the gate, and makes 50 more. Says what came of it."""
    user = team.expired_user(source)
    gate.close()
    interrupted = team.start_many(source, user)
    expect("whether a request reached the gate", gate.reached.wait(PATIENCE_SECONDS), True)
    team.kill_oa()
    gate.opened.set()
    team.serve_oa()
    later, sign_ins = team.start_many(source, user), 0
    # Only a refresh whose answer was lost may cost the sign-in, and then one new one must do for all calls.
    most = 0 if gate is team.ledger.before_reply else 1
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(not run["finished_at"] for run in team.api(f"runs?user={user}")["items"]):
        waits = team.api("waits?kind=sign_in")["items"]
        expect(f"whether the runs are in time, with {len(waits)} waits", time.monotonic() < deadline, True)
        if waits and sign_ins < most:
            team.sign_in(waits[0], user)
            sign_ins += 1
        time.sleep(0.5)
    team.made_once(later, user)
    made = 0
    for run in interrupted:
        for entry, result in zip(run.entries, team.results(run), strict=True):
            authors = team.ledger.authors(entry)
            allowed = [[user]] if f"added {entry}" in result else [[], [user]]
            expect(f"whether {authors} may have made the call that gave {result!r}", authors in allowed, True)
            made += len(authors)
    refreshes = team.issuer.statuses("refresh_token")
    expect(
        f"whether the refreshes {refreshes} are at most one, which succeeded", refreshes in ([], [200]), True
    )
    return f"refreshes {len(refreshes)}, new sign-ins {sign_ins}, interrupted calls made {made}, none twice"


def kills(team: Team) -> None:
    gates = {
        "before the provider has the refresh": team.issuer.before_refresh,
        "after the provider has rotated the token": team.issuer.after_refresh,
        "during the calls": team.ledger.before_reply,
    }
    for kind in KINDS:
        source = team.connect(kind, "oauth_user")
        for when, gate in gates.items():
            ok(f"{kind}: killed {when}: {kill_at(team, source, gate)}")


PARTS = {part.__name__: part for part in (jwts, team_login, client_credentials, user_sign_in, refresh, kills)}


def main(binary: str, tools: Path, only: list[str]) -> None:
    if unknown := set(only).difference(PARTS):
        sys.exit(f"not a part: {', '.join(sorted(unknown))}")
    for name in only or PARTS:
        with ExitStack() as stack:
            PARTS[name](Team(binary, tools, stack))
    print("\npassed")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
