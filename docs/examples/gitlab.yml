# Save this as .gitlab/locac.yml, and add `include: .gitlab/locac.yml` to .gitlab-ci.yml. It uses the stage `test`.
# Set the CI/CD variables LOCAC_SOURCE, to git+https://HOST/OWNER/locac.git@COMMIT, and ANTHROPIC_API_KEY.

# Once a merge request has a pipeline, GitLab checks only that one. These rules put your own jobs into it too.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

.locac:
  image: python:3.12
  # Your default scripts, caches and variables, such as PYTHONPATH, would bring the change's code into the review.
  inherit:
    default: [tags]
    variables: [LOCAC_SOURCE]
  variables:
    GIT_STRATEGY: empty
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

# A failed job hands on no artifacts and no SARIF, so this one passes, and locac-gate fails in its place.
locac-review:
  extends: .locac
  needs: []
  variables:
    GIT_STRATEGY: clone
  before_script:
    - (cd /tmp && pip install "$LOCAC_SOURCE")
  script:
    - |
      if [ -z "$ANTHROPIC_API_KEY" ]; then
        echo "Not reviewed: there is no ANTHROPIC_API_KEY. A fork gets none, nor a branch if the variable is protected."
        exit 1
      fi
      LOCAC_HOME=$(mktemp -d)
      export LOCAC_HOME
      # The reports are written outside the checkout, where they would be a change that was not reviewed.
      reports=$(mktemp -d)
      base="refs/remotes/origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      # GitLab's clone is shallow, and may lack the merge base. To git, this depth means the whole history.
      git fetch --quiet --depth=2147483647 origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:$base"
      # What locac prints goes to an artifact, since a job's log may be open to guests who cannot see the code.
      status=0
      locac --no-tui --diff "$base" --triage locac-triage.toml \
        --fail-on high --max-tokens 2M > "$reports/locac.log" 2>&1 || status=$?
      echo "$status" > "$reports/status"
      session=$(locac sessions | awk 'NR == 1 { print $1 }')
      if [ -n "$session" ]; then
        locac export "$session" --format gitlab -o "$reports/code-quality.json"
        locac export "$session" -o "$reports/locac.md"
        locac export "$session" -o "$reports/locac.sarif"
        # An incomplete review's SARIF would close the alerts that it lacks.
        grep -q '^ *"executionSuccessful": true' "$reports/locac.sarif" || rm "$reports/locac.sarif"
      fi
      rm -rf locac-reports
      mv "$reports" locac-reports
  artifacts:
    access: developer
    paths: [locac-reports]
    reports:
      codequality: locac-reports/code-quality.json

locac-gate:
  extends: .locac
  needs: [locac-review]
  script:
    - |
      status=$(cat locac-reports/status)
      echo "locac exited with $status. Read locac.log and locac.md in the artifacts of locac-review."
      exit "$status"

# A merge request shows a Code Quality report only if its base has one to compare it with. This calls no model.
locac-baseline:
  extends: .locac
  needs: []
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_REF_PROTECTED == "true"
  script:
    - echo "[]" > code-quality.json
  artifacts:
    expire_in: never
    reports:
      codequality: code-quality.json

# Only Ultimate takes SARIF. Before GitLab 19.1, delete this job.
locac-sarif:
  extends: .locac
  needs: [locac-review]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $GITLAB_FEATURES =~ /\bsecurity_dashboard\b/
  script:
    - test -f locac-reports/locac.sarif || echo "There is no complete review, so there is no SARIF."
  artifacts:
    access: developer
    reports:
      sarif: locac-reports/locac.sarif
