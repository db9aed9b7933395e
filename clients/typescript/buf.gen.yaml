version: v2
clean: true
inputs:
  - directory: ../../proto
    paths: [../../proto/retake/v1/run_service.proto]
plugins:
  - local: protoc-gen-es
    out: src/gen
    include_imports: true
    opt: [target=ts, import_extension=js]
