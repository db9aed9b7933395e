export { Client, type Method, type Reply, type Request } from "./client.js";
export type { ClientOptions, Tls } from "./connection.js";
export { InvalidRequestError, RetakeError } from "./errors.js";
export { status as Code } from "@grpc/grpc-js";

export * from "./gen/retake/v1/diff_pb.js";
export * from "./gen/retake/v1/event_pb.js";
export * from "./gen/retake/v1/forge_pb.js";
export { LogStream } from "./gen/retake/v1/job_pb.js";
export * from "./gen/retake/v1/plan_pb.js";
export * from "./gen/retake/v1/result_pb.js";
export * from "./gen/retake/v1/run_pb.js";
export * from "./gen/retake/v1/run_service_pb.js";
export * from "./gen/retake/v1/stats_pb.js";
export * from "./gen/retake/v1/subagent_pb.js";
