import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { status, type ServiceError } from "@grpc/grpc-js";

/** A call failed, and trying again did not help or would not. */
export class RetakeError extends Error {
  override name = "RetakeError";
  readonly code: status;

  constructor(cause: Pick<ServiceError, "code" | "details">) {
    super(`${status[cause.code]}: ${cause.details}`, { cause });
    this.code = cause.code;
  }
}

/** The server refused a plan, or another part of a request. */
export class InvalidRequestError extends RetakeError {
  override name = "InvalidRequestError";
  /** The field at fault, such as `tasks[1].needs[0]`. Empty if no single one is. */
  readonly field: string;
  /** What is wrong with it. */
  readonly description: string;

  constructor(cause: ServiceError) {
    super(cause);
    const [violation] = fieldViolations(cause);
    this.field = violation ? text(violation, 1) : "";
    this.description = violation ? text(violation, 2) : cause.details;
  }
}

export function explain(failure: ServiceError): RetakeError {
  return new (failure.code === status.INVALID_ARGUMENT ? InvalidRequestError : RetakeError)(failure);
}

// Read by field number, which spares the package Google's protos:
// `Status.details` is 3, an `Any` has its type in 1 and its value in 2, and `BadRequest.field_violations` is 1.
function fieldViolations(failure: ServiceError): Uint8Array[] {
  return failure.metadata
    .get("grpc-status-details-bin")
    .flatMap((value) => (typeof value === "string" ? [] : fields(value, 3)))
    .filter((detail) => text(detail, 1).endsWith("/google.rpc.BadRequest"))
    .flatMap((detail) => fields(detail, 2))
    .flatMap((badRequest) => fields(badRequest, 1));
}

function fields(message: Uint8Array, number: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const found = [];
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (field === number && type === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(type);
  }
  return found;
}

function text(message: Uint8Array, number: number): string {
  return new TextDecoder().decode(fields(message, number)[0]);
}
