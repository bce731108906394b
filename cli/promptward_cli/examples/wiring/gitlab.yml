.prompts@suffix@:
  image: python:3.15
  stage: @stage@
  inherit:
    default: false
  needs: []
  variables:
    GIT_DEPTH: "0"
    PROJECT: @folder@
    OUT: $CI_PROJECT_DIR/.prompts/ci@suffix@@requirement@
  before_script:
    # If a suite runs your application, install its dependencies here too.
    - pip install "${PROMPTWARD:?Set the CI variable PROMPTWARD to what pip should install}"
    - mkdir -p "$OUT" && echo '*' > .prompts/.gitignore
    - cd "$PROJECT"

prompts-check@suffix@:
  extends: .prompts@suffix@
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  cache:
    - key: prompts-history@suffix@
      paths: [.prompts/ci@suffix@/history.json]
      policy: pull
      unprotect: true
    # Kept samples make a retry no second throw of the dice, and the count of attempts carries on.
    - key: prompts@suffix@-$CI_MERGE_REQUEST_IID
      paths: [$PROJECT/.prompts/registry.db*, $PROJECT/.prompts/rounds, $PROJECT/.prompts/.gitignore]
      when: always
  script:
    - target=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    - git fetch origin "+refs/heads/$target:refs/remotes/origin/$target"
    - prompts check --base "origin/$target" --history "$OUT/history.json" --junit "$OUT/junit.xml" --markdown "$OUT/report.md"
  artifacts:
    when: always
    paths: [.prompts/ci@suffix@/report.md]
    reports:
      junit: .prompts/ci@suffix@/junit.xml

prompts-nightly@suffix@:
  extends: .prompts@suffix@
  resource_group: prompts-nightly@suffix@
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  cache:
    key: prompts-history@suffix@
    paths: [.prompts/ci@suffix@/history.json]
    unprotect: true
    when: always
  script:
    - prompts nightly --base HEAD --history "$OUT/history.json"
  artifacts:
    when: always
    paths: [.prompts/ci@suffix@/history.json]
