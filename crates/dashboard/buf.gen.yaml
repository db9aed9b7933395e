# For scripts/check-dashboard, which runs it from the repository's root.
version: v2
inputs:
  - directory: proto
    paths: [proto/retake/v1/run_service.proto]
plugins:
  - local: protoc-gen-es
    out: crates/dashboard/generated
    include_imports: true
    opt: [target=dts, json_types=true, import_extension=js]
