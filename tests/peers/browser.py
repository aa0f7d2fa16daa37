"""The person at the browser in a sign-in."""

import html
import re
import sys
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import urljoin

from scripted import Scripted
from web import Reply, post_form, query_of, send

# Nothing serves it: the browser stops on being sent there.
RETURN_URL = "http://127.0.0.1/signed-in"
MOST_PAGES = 12


class Browser:
    """It follows redirects, and fills in `oidc-provider`'s forms for signing in and for consent."""

    def __init__(self, account: str) -> None:
        self.account = account
        self.cookies = SimpleCookie()
        self.forms: list[str] = []

    def visit(self, url: str) -> dict[str, str]:
        """Gives the query with which it arrives at RETURN_URL."""
        for _ in range(MOST_PAGES):
            if url.startswith(RETURN_URL):
                return query_of(url)
            page = self.keep_cookies(send("GET", url, headers=self.headers()))
            if page.status == 200:
                page = self.submit(url, page.body.decode())
            if "location" not in page.headers:
                sys.exit(f"FAILED: {page.request} gave {page.status}: {page.body.decode()[-1000:]}")
            url = urljoin(url, page.headers["location"])
        sys.exit(f"FAILED: the browser is still being redirected, to {url}")

    def code_from(self, url: str) -> str:
        query = self.visit(url)
        return query.get("code") or sys.exit(f"FAILED: the sign-in ended with {query}")

    def submit(self, url: str, page: str) -> Reply:
        form = re.search(r'action="([^"]+)".*?name="prompt" value="(\w+)"', page, re.DOTALL)
        if not form:
            sys.exit(f"FAILED: {url} has no form: {page[-1000:]}")
        self.forms.append(form[2])
        fields = {"prompt": form[2], "login": self.account, "password": "any"}
        return self.keep_cookies(post_form(urljoin(url, html.unescape(form[1])), fields, self.headers()))

    def headers(self) -> dict[str, str]:
        return {"cookie": "; ".join(f"{name}={it.value}" for name, it in self.cookies.items() if it.value)}

    def keep_cookies(self, page: Reply) -> Reply:
        for cookie in page.headers.get_all("set-cookie", []):
            self.cookies.load(cookie)
        return page

    def try_login(self, team: Scripted, source: str) -> Reply:
        """Signs the team in to the server or API at this path."""
        code = self.code_from(team.api(f"{source}/login", {"return_url": RETURN_URL})["url"])
        return team.request("POST", f"{source}/login/complete", {"code": code})

    def login(self, team: Scripted, source: str) -> Any:
        return self.try_login(team, source).json()
