name: implement
description: Have a model implement a described feature or fix in a Python project, with tests.
inputs:
  request: {type: string, description: "The feature or the fix, in words."}
  path: {type: string, default: ".", description: "The project's folder in the run's files."}
  rounds: {type: integer, default: 4, minimum: 1, maximum: 10, description: "The most times that the model is asked."}
  snapshot: {type: string, default: "", description: "The files that the run starts with, for a diff later."}

steps:
  implement:
    skill: developer/implement
    timeout: 2h
    with:
      request: ${{ inputs.request }}
      path: ${{ inputs.path }}
      rounds: ${{ inputs.rounds }}

output: "${{ merge(steps.implement.result, {snapshot: inputs.snapshot}) }}"

summary:
  - title: The model's own summary, which nothing has checked
    quote: ${{ steps.implement.result.model_summary }}
  # A change that is refused though its tests pass gets no green line.
  - if: ${{ run.state == 'COMPLETED' && !steps.implement.result.tests.tests_failed }}
    then: ${{ steps.implement.result.tests.run_summary }}
  # Only a warning, since a person may have accepted tests that failed before the change too.
  - if: ${{ steps.implement.result.tests.tests_failed }}
    then:
      - ${{ steps.implement.result.tests.run_summary[?!status] }}
      - status: warning
        title: FAILED
        text: ${{ steps.implement.result.tests.run_summary[?status].text | [0] }}
  - if: ${{ steps.implement.result.rounds }}
    then: "Rounds: ${{ join(', ', steps.implement.result.rounds[].outcome) }}."
  - {title: Recovery, items: "${{ steps.implement.result.dependencies }}"}
  - if: ${{ run.state == 'FAILED' && steps.implement.result.changed_files }}
    then: "To look at the changed copy: crewline runs files ${{ run.id }} --out DIR"
  - if: ${{ run.state == 'COMPLETED' }}
    then:
      hint: "See the diff, and accept it: crewline change DIR --run ${{ run.id }}"
