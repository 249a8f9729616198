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
