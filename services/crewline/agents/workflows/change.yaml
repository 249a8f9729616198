name: change
description: Bring a created project up to its edited spec or a sentence, keeping its data and hand edits.
inputs:
  request: {type: string, default: "", description: "What to change, in English or Russian."}
  keep: {type: array, items: {type: string}, default: [], description: "Files whose own lines win a conflict."}
  take: {type: array, items: {type: string}, default: [], description: "Files whose new lines win a conflict."}
  snapshot: {type: string, default: "", description: "The files that the run starts with, for a diff later."}

steps:
  design:
    skill: designer/revise
    with: {request: "${{ inputs.request }}"}
  develop:
    needs: [design]
    skill: developer/redevelop
    timeout: 20m
    with: {keep: "${{ inputs.keep }}", take: "${{ inputs.take }}"}
  # Not trusted as in create: by now the project holds a person's code.
  test:
    needs: [develop]
    if: ${{ steps.develop.result.changed }}
    skill: tester/test
    timeout: 20m
    with: {path: "${{ steps.develop.result.path }}"}
  # After the tests, so that nobody is asked about a change that does not work.
  data-loss:
    needs: [test]
    if: ${{ steps.develop.result.losses }}
    skill: developer/confirm-loss
    with:
      losses: ${{ steps.develop.result.losses }}
      advice: ${{ steps.develop.result.advice }}

output:
  snapshot: ${{ inputs.snapshot }}
  design: ${{ steps.design.result }}
  build: ${{ steps.develop.result }}
  tests: ${{ steps.test.result }}

summary:
  - ${{ steps.test.result.run_summary }}
  - if: ${{ steps.test.state == 'FAILED' }}
    then: "To look at the changed copy: crewline runs files ${{ run.id }} --out DIR"
  - if: ${{ run.state == 'COMPLETED' }}
    then:
      - {title: To build, items: "${{ steps.design.result.built }}"}
      - {title: Assumed, items: "${{ steps.design.result.assumed }}"}
      - {title: Not built, items: "${{ steps.design.result.not_built }}"}
      - {title: In the database, items: "${{ steps.develop.result.database }}"}
      - {title: Data lost at the app's next start, items: "${{ steps.develop.result.losses }}"}
      - {title: Hand edits kept in, items: "${{ steps.develop.result.merged }}"}
      - {title: Left deleted, items: "${{ steps.develop.result.left_deleted }}"}
      - hint: "See the diff, and accept it: crewline change DIR --run ${{ run.id }}"
