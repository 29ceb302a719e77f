"""A stand-in for GitHub's REST API on the loopback address, for one pull request. It refuses what GitHub refuses."""

import base64
import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.repositories import git

BOT = {"login": "github-actions[bot]"}
REPOSITORY = "acme/shop"
PULL = 7


def lines_of_diff(root, base="main", head="work"):
    """Each path, line and side that takes a comment, by git's own diff."""
    found = set()
    for section in re.split(r"^diff --git ", git(root, "diff", "-M", "-U3", f"{base}...{head}"), flags=re.M)[
        1:
    ]:
        path = section.split("\n")[0].rpartition(" b/")[2]
        for old, new, rows in re.findall(r"^@@ -(\d+)\S* \+(\d+).*((?:\n[-+ ].*)*)", section, re.M):
            old = int(old)
            new = int(new)
            for row in rows.split("\n")[1:]:
                if row[0] == "-":
                    found.add((path, old, "LEFT"))
                else:
                    found.add((path, new, "RIGHT"))
                    new += 1
                if row[0] != "+":
                    old += 1
    return found


class Refused(Exception):
    pass


class GitHub(HTTPServer):
    """The pull request is from `work` to `main` in the repository at `root`, which is private and on a free plan."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.has_code_scanning = False
        self.reviews = []
        self.comments = []
        self.analyses = []
        self.refused = []
        self._tokens = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def head(self):
        return git(self.root, "rev-parse", "work")

    def token_with(self, permissions):
        token = f"dummy-token-{len(self._tokens)}"
        self._tokens[f"Bearer {token}"] = permissions
        return token

    def answer(self, method, path, query, authorization, body):
        scope = "security-events" if path.startswith("code-scanning/") else "pull-requests"
        enough = ("read", "write") if method == "GET" else ("write",)
        if self._tokens.get(authorization, {}).get(scope) not in enough:
            raise Refused(403, "Resource not accessible by integration")
        if scope == "security-events" and not self.has_code_scanning:
            raise Refused(403, "Code Security must be enabled for this repository to use code scanning.")
        match method, path.removeprefix(f"pulls/{PULL}/").split("/"):
            case "GET", ["reviews"]:
                return _page(self.reviews, query)
            case "GET", ["comments"]:
                return _page(self.comments, query)
            case "POST", ["reviews"]:
                return self._add_review(body)
            case "PUT", ["reviews", number]:
                _check_text(body["body"])
                self.reviews[int(number)]["body"] = body["body"]
                return {}
            case "POST", ["comments"]:
                self._check_commit(body["commit_id"])
                self._check_comment(body)
                self.comments.append({**body, "user": BOT})
                return {}
            case "GET", ["code-scanning", "analyses"] if self.analyses:
                return _page(self.analyses, query)
            case "POST", ["code-scanning", "sarifs"]:
                self._check_commit(body["commit_sha"])
                self.analyses.append(
                    {**body, "sarif": json.loads(gzip.decompress(base64.b64decode(body["sarif"])))}
                )
                return {}
        raise Refused(404, "Not Found")

    def _add_review(self, review):
        self._check_commit(review["commit_id"])
        _check_text(review["body"])
        comments = review.get("comments", [])
        for comment in comments:
            self._check_comment(comment)
        if review.get("event"):  # Any other is a draft.
            self.reviews.append({**review, "id": len(self.reviews), "user": BOT})
            self.comments += [{**comment, "user": BOT} for comment in comments]
        return {}

    def _check_commit(self, commit):
        if commit != self.head:
            raise Refused(422, "The commit is not part of the pull request")

    def _check_comment(self, comment):
        _check_text(comment["body"])
        lines = lines_of_diff(self.root)
        if comment["path"] not in {path for path, _, _ in lines}:
            raise Refused(422, "Path could not be resolved")
        if (
            comment.get("subject_type") != "file"
            and (comment["path"], comment["line"], comment["side"]) not in lines
        ):
            raise Refused(422, "Pull request review thread line must be part of the diff")


def _check_text(text):
    if not 0 < len(text) <= 65_536:
        raise Refused(422, "Body is too long (maximum is 65536 characters), or blank")


def _page(items, query):
    size = min(int(query.get("per_page", [30])[0]), 100)
    first = (int(query.get("page", [1])[0]) - 1) * size
    return items[first : first + size]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = url.path.removeprefix(f"/repos/{REPOSITORY}/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        try:
            answer = self.server.answer(
                self.command, path, parse_qs(url.query), self.headers["Authorization"], body
            )
            status = 200
        except Refused as refusal:
            status, message = refusal.args
            answer = {"message": message}
            self.server.refused.append((self.command, path, status))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
