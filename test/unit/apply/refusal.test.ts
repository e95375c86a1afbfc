import { expect, test } from "vitest";
import { refusalOf } from "../../../src/apply/errors.ts";
import { isOutage } from "../../../src/apply/helm/errors.ts";
import { ApiError, ConnectionError } from "../../../src/kube/errors.ts";

const refusal = (status, secrecy?) => refusalOf(new ApiError(status), "ApplyFailed", "Thing a", secrecy);

test("a refusal names the object and quotes the cluster", () => {
  expect(refusal({ code: 422, message: "bad" })).toEqual({ reason: "ApplyFailed", message: "Thing a: bad" });
  expect(refusal({ code: 500, message: "etcdserver: request is too large" }).reason).toBe("TooLarge");
});

test.each([
  [true, 500, "etcdserver: leader changed"],
  [true, 500, 'Internal error occurred: failed calling webhook "a": connection refused'],
  [true, 503, "the server is currently unable to handle the request"],
  [false, 500, "etcdserver: request is too large"],
  [false, 500, "failed to create typed patch object (a/b; /v1, Kind=ConfigMap): .dta: field not declared in schema"],
  [false, 500, 'admission webhook "a" denied the request: Internal error occurred'],
  [true, 409, 'Operation cannot be fulfilled on resourcequotas "a": the object has been modified'],
  [false, 409, 'Apply failed with 1 conflict: conflict with "kubectl": .data.a'],
  [false, 422, "bad"],
])("an outage is %s of %i %s, whether we or Helm asked", (expected, code, message) => {
  expect(refusal({ code, message }).isTransient ?? false).toBe(expected);
  expect(isOutage(`level=WARN msg="etcdserver: slow"\nError: UPGRADE FAILED: ${message}\n`)).toBe(expected);
});

test("a connection that Helm loses is an outage, and its own timeout is not", () => {
  const request = 'Error: INSTALLATION FAILED: Get "https://k8s.example/api/v1/pods"';

  expect(isOutage(`${request}: read: connection reset by peer`)).toBe(true);
  expect(isOutage(`${request}: context deadline exceeded`)).toBe(false);
});

test("of a sensitive object, only field names and known phrases are shown", () => {
  const details = { causes: [{ field: "metadata.labels", message: "hunter2" }] };
  const { message } = refusal({ code: 422, reason: "Invalid", message: "hunter2", details }, "all");

  expect(message).toContain("422 Invalid for metadata.labels");
  expect(message).not.toContain("hunter2");
  expect(refusal({ code: 500, message: "hunter2: .dta: field not declared in schema" }, "all").message).toBe(
    "Thing a: .dta: field not declared in schema",
  );
});

test.each([new ConnectionError("server", "reset"), new ApiError({ code: 401 })])("%s ends the reconcile", (error) => {
  expect(() => refusalOf(error, "ApplyFailed", "Thing a")).toThrow(
    expect.objectContaining({ reason: "ClusterUnreachable" }),
  );
});
