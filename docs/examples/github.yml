# Save this as .github/workflows/locac.yml. It is a workflow of its own, so your other checks stay as they are.
# Set the variable LOCAC_SOURCE to git+https://HOST/OWNER/locac.git@COMMIT, and the secret ANTHROPIC_API_KEY.
name: Security review
on: pull_request

permissions: {}

# Two runs at once could each post the same comment.
concurrency:
  group: locac-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # This job is the gate. It reads the code and has the model's key, and its token cannot write.
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      reported: ${{ steps.review.outputs.reported }}
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install locac
        env:
          LOCAC_SOURCE: ${{ vars.LOCAC_SOURCE }}
        run: pip install "$LOCAC_SOURCE"
      - uses: actions/checkout@v5
        with:
          # The default is a merge commit, whose line numbers are not those of the pull request's diff.
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Review the change
        id: review
        shell: bash
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          if [ -z "$ANTHROPIC_API_KEY" ]; then
            echo "::error::Not reviewed: there is no ANTHROPIC_API_KEY. A fork gets no secrets, and Dependabot only its own."
            exit 1
          fi
          export LOCAC_HOME="$RUNNER_TEMP/locac"
          reports="$RUNNER_TEMP/reports"
          status=0
          locac --no-tui --diff "refs/remotes/origin/$GITHUB_BASE_REF" --triage locac-triage.toml \
            --fail-on high --max-tokens 2M || status=$?
          session=$(locac sessions | awk 'NR == 1 { print $1 }')
          if [ -n "$session" ]; then
            mkdir "$reports"
            locac export "$session" --format github -o "$reports/review.json"
            locac export "$session" -o "$reports/locac.sarif"
            locac export "$session" -o "$reports/locac.md"
            echo "reported=true" >> "$GITHUB_OUTPUT"
            # GitHub drops a summary of over 1 MiB.
            head -c 1000000 "$reports/locac.md" >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.review.outputs.reported == 'true' }}
        with:
          name: locac
          path: ${{ runner.temp }}/reports
          retention-days: 7
          overwrite: true

  # This job can write. It has neither the code nor the key, and takes the reports only as data.
  publish:
    needs: review
    if: ${{ !cancelled() && needs.review.outputs.reported == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pull-requests: write
      security-events: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: locac
      - name: Post what is new
        shell: python -I {0}
        env:
          TOKEN: ${{ github.token }}
          PULL: ${{ github.event.pull_request.number }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          import base64, gzip, itertools, json, os, re, sys
          from pathlib import Path
          from urllib.error import HTTPError
          from urllib.request import Request, urlopen

          API = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
          PULL = f"pulls/{os.environ['PULL']}"
          HEAD = os.environ["HEAD"]
          MARKS = re.compile(r"<!-- locac code=(?P<code>\w+) place=(?P<place>\w+) -->\s*\Z")


          def ask(method, path, body=None, tolerated=()):
              """GitHub's answer, or the status if that is a tolerated one."""
              headers = {"Authorization": f"Bearer {os.environ['TOKEN']}", "Content-Type": "application/json"}
              data = json.dumps(body).encode() if body else None
              try:
                  with urlopen(Request(f"{API}/{path}", data, headers, method=method), timeout=60) as answer:
                      return json.load(answer)
              except HTTPError as error:
                  if error.code in tolerated:
                      return error.code
                  sys.exit(f"{method} {path}: {error.code} {error.read().decode()}")


          def posted(path):
              """Only this workflow's own, so that nobody can hold back a comment by copying its mark."""
              for page in itertools.count(1):
                  items = ask("GET", f"{path}?per_page=100&page={page}")
                  for item in items:
                      if item["user"] and item["user"]["login"] == "github-actions[bot]":
                          yield item
                  if len(items) < 100:
                      return


          def not_yet_posted(comments):
              """Each earlier comment stands for one flaw: the one with both its marks, or else with either."""
              earlier = [marks for each in posted(f"{PULL}/comments") if (marks := MARKS.search(each["body"]))]
              for names in (["code", "place"], ["code"], ["place"]):
                  unmatched = []
                  for comment in comments:
                      wanted = MARKS.search(comment["body"]).group(*names)
                      if same := [marks for marks in earlier if marks.group(*names) == wanted]:
                          earlier.remove(same[0])
                      else:
                          unmatched.append(comment)
                  comments = unmatched
              return comments


          def post_summary(body):
              for review in posted(f"{PULL}/reviews"):
                  if review["body"].rstrip().endswith("<!-- locac summary -->"):
                      ask("PUT", f"{PULL}/reviews/{review['id']}", {"body": body})
                      return
              ask("POST", f"{PULL}/reviews", {"commit_id": HEAD, "event": "COMMENT", "body": body})


          def post_comments(comments):
              review = {"commit_id": HEAD, "event": "COMMENT", "body": "New from locac.", "comments": comments}
              if ask("POST", f"{PULL}/reviews", review, tolerated=[422]) != 422:
                  return
              # Where GitHub's diff differs from locac's, it refuses the whole review for one line.
              for comment in comments:
                  if ask("POST", f"{PULL}/comments", {**comment, "commit_id": HEAD}, tolerated=[422]) == 422:
                      on_file = {"path": comment["path"], "body": comment["body"], "subject_type": "file"}
                      if ask("POST", f"{PULL}/comments", {**on_file, "commit_id": HEAD}, tolerated=[422]) == 422:
                          print("::warning::GitHub refused a comment. Its flaw is in the summary.")


          def upload(sarif):
              [run] = sarif["runs"]
              if not run["invocations"][0]["executionSuccessful"]:
                  print("No SARIF: the review is incomplete, and an upload would close the alerts that it lacks.")
                  return
              if ask("GET", "code-scanning/analyses?per_page=1", tolerated=[403, 404]) == 403:
                  print("No SARIF: code scanning is not available in this repository.")
                  return
              run["automationDetails"] = {"id": "locac-review/"}
              for result in run["results"]:
                  fingerprints = result["partialFingerprints"]
                  fingerprints["primaryLocationLineHash"] = fingerprints["locacFinding/v1"]
              packed = base64.b64encode(gzip.compress(json.dumps(sarif).encode())).decode()
              ref = f"refs/pull/{os.environ['PULL']}/head"
              ask("POST", "code-scanning/sarifs", {"commit_sha": HEAD, "ref": ref, "sarif": packed})


          report = json.loads(Path("review.json").read_text())
          post_summary(report["body"])
          if new := not_yet_posted(report["comments"]):
              post_comments(new)
          upload(json.loads(Path("locac.sarif").read_text()))
