# yaml-language-server: $schema=../../../docs/workflow.schema.json
name: shipping
inputs: {item: {type: string}}
on_failure: pause
steps:
  book: {skill: shop/book, with: {item: "${{ inputs.item }}"}}
  track:
    needs: [book]
    skill: shop/track
    with: {parcel: "${{ steps.book.result }}", last_seen: "${{ previous }}"}
    repeat: {until: "${{ steps.track.result == 'delivered' }}", max: 10}
output: ${{ steps.book.result }}
