# yaml-language-server: $schema=../../../docs/workflow.schema.json
name: bill
description: Bill a payer in instalments, through agents in Python, Go and TypeScript.
inputs:
  payer: {type: string}
  charges: {type: array, items: {type: integer}, description: In cents. A refund is negative.}
  months: {type: integer, default: 3}
  pause: {type: number, default: 0, description: Seconds between two notices.}
steps:
  bill:
    skill: billing/bill
    with:
      charges: ${{ inputs.charges }}
      terms: {payer: "${{ inputs.payer }}", months: "${{ inputs.months }}", pause: "${{ inputs.pause }}"}
output: ${{ steps.bill.result }}
