# yaml-language-server: $schema=../../../docs/workflow.schema.json
name: order
description: Take an order from its payment to its delivery.
inputs:
  order: {type: string}
  customer: {type: string}
  items: {type: array, items: {type: string}}
  cooling_off: {type: string, default: 10m}
labels: {order: "${{ inputs.order }}"}
limit: {key: "${{ inputs.customer }}", runs: 1}
on_failure: pause
steps:
  reserve:
    skill: shop/reserve
    with: {items: "${{ inputs.items }}"}
    undo: {skill: shop/release, with: {items: "${{ inputs.items }}"}}
  paid:
    needs: [reserve]
    wait_for: payment
    schema: {type: object, properties: {amount: {type: number}}, required: [amount]}
    timeout: 3d
  voucher:
    needs: [paid]
    if: ${{ steps.paid.result.amount >= `100` }}
    ask: ${{ inputs.customer }} paid ${{ steps.paid.result.amount }}. What voucher do they get?
    schema: {type: number, minimum: 0, maximum: 50}
    timeout: 1d
    optional: true
  cool: {needs: [paid], sleep: "${{ inputs.cooling_off }}"}
  ship: {needs: [cool], for_each: "${{ inputs.items }}", workflow: shipping, with: {item: "${{ item }}"}}
  tell:
    needs: [ship, voucher]
    for_each: [mail, sms]
    skill: shop/tell
    with: {channel: "${{ item }}", customer: "${{ inputs.customer }}", voucher: "${{ steps.voucher.result }}"}
    keep_going: true
output: {parcels: "${{ steps.ship.result }}", not_told_by: "${{ steps.tell.failures[*].item }}"}
