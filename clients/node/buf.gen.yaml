version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - local: protoc-gen-ts_proto
    out: src/gen
    strategy: all
    opt:
      - env=node
      - forceLong=bigint
      - importSuffix=.js
      - outputIndex=true
      - outputJsonMethods=false
      - outputServices=grpc-js
