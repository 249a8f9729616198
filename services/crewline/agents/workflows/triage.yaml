name: triage
description: Say whether editing the spec meets a request, or a model must write it.
inputs:
  request: {type: string, description: "What to change, in English or Russian."}
  created: {type: boolean, default: true, description: "Whether create made the project, so that it has a spec."}

steps:
  model:
    skill: developer/which-model
  # A trial: it shows whether all of the request can be made a change of the spec.
  design:
    if: ${{ inputs.created }}
    skill: designer/revise
    optional: true
    with: {request: "${{ inputs.request }}"}

output:
  model: ${{ steps.model.result.model }}
  # Designer's other errors are faults of the spec, which the workflow change reports.
  workflow: >-
    ${{ (!inputs.created || steps.design.error.code == 'PARAMETER_INVALID' || steps.design.result.not_built)
    && 'implement' || 'change' }}
