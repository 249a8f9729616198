version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - protoc_builtin: java
    out: target/generated-sources/buf
  - local: grpc_java_plugin
    out: target/generated-sources/buf
