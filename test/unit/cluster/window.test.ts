import { expect, test } from "vitest";
import { fromSveltos } from "../../../src/cluster/cluster.ts";
import { isOpen, scheduleAt } from "../../../src/cluster/window.ts";

const nights = { from: "0 22 * * *", to: "0 6 * * *" };
const time = (day, clock) => `2030-01-0${day}T${clock}:00Z`;
const at = (day, clock) => Date.parse(time(day, clock));

/** The cluster after the controller has looked at it at each of these times. */
function seenAt(activeWindow, ...times) {
  const object = { kind: "SveltosCluster", metadata: { name: "oslo" }, spec: { activeWindow } };
  return times.reduce((current, now) => ({ ...current, status: scheduleAt(current, now) }), object);
}

test("a new window starts out closed, even in the middle of its hours and before status says so", () => {
  const now = at(1, "23:00");

  expect(fromSveltos(seenAt(nights), now).paused).toBe(true);
  expect(seenAt(nights, now).status).toMatchObject({ nextUnpause: time(2, "22:00"), nextPause: time(3, "06:00") });
  expect(fromSveltos(seenAt(nights, now, now + 1), now).pauseReason).toBe(
    "it is outside its activeWindow until 2030-01-02T22:00:00Z",
  );
});

test("an open window closes on time without a write, and at once when it is edited", () => {
  const open = seenAt(nights, at(1, "12:00"), at(1, "22:00"));
  const edited = { ...open, spec: { activeWindow: { ...nights, to: "0 7 * * *" } } };

  expect(fromSveltos(open, at(2, "06:00") - 1)).toMatchObject({ paused: false, pauseReason: "" });
  expect(fromSveltos(open, at(2, "06:00")).paused).toBe(true);
  expect(fromSveltos(edited, at(1, "23:00")).paused).toBe(true);
  expect(isOpen(scheduleAt(edited, at(1, "23:00")))).toBe(false);
});

test.each([
  [time(5, "03:00"), time(5, "06:00"), time(5, "22:00")],
  [time(5, "06:00"), time(6, "06:00"), time(5, "22:00")],
  ["2030-01-05T21:59:59.999Z", time(6, "06:00"), time(5, "22:00")],
  ["2030-01-05T22:00:00.400Z", time(6, "06:00"), time(6, "22:00")],
])("after downtime until %s, the latest missed edge decides", (now, nextPause, nextUnpause) => {
  expect(seenAt(nights, at(1, "12:00"), Date.parse(now)).status).toMatchObject({ nextPause, nextUnpause });
});

test("when both edges fall in one minute, the window closes", () => {
  const { status } = seenAt({ from: "@hourly", to: "0 6 * * *" }, at(1, "04:30"), at(1, "05:00"), at(1, "06:00"));

  expect(status).toMatchObject({ nextUnpause: time(1, "07:00"), nextPause: time(2, "06:00") });
});

test.each([
  ["@midnight", time(2, "00:00")],
  ["CRON_TZ=Europe/Oslo 0 22 * * *", time(1, "21:00")],
  ["TZ=Asia/Kolkata  @midnight", time(1, "18:30")],
  ["TZ=America/St_Johns 0 22 * * TUE", time(2, "01:30")],
  ["TZ=UTC 0 22 * * *", time(1, "22:00")],
  ["TZ=Local 0 22 * * *", time(1, "22:00")],
  ["TZ= 0 22 * * *", time(1, "22:00")],
])("a window from %j opens at %s", (from, nextUnpause) => {
  const window = { ...nights, from };

  expect(seenAt(window, at(1, "12:00")).status).toMatchObject({ nextUnpause });
  expect(isOpen(seenAt(window, at(1, "12:00"), Date.parse(nextUnpause)).status)).toBe(true);
});

test.each([
  ["opens in a skipped hour", "30 2", "0 5", "03-30", ["03-31T01:00", "03-31T03:00", "04-01T00:30"]],
  ["closes in a skipped hour", "0 23", "30 2", "03-30", ["03-30T22:00", "03-31T01:00", "03-31T21:00"]],
  ["lies in a skipped hour", "0 2", "30 2", "03-30", ["04-01T00:00", "04-01T00:30", "04-02T00:00"]],
  ["lies in a repeated hour", "0 2", "30 2", "10-26", ["10-27T00:00", "10-27T00:30", "10-28T01:00"]],
])("when clocks change, a window that %s opens and closes once", (_, from, to, day, edges) => {
  const window = { from: `CRON_TZ=Europe/Oslo ${from} * * *`, to: `CRON_TZ=Europe/Oslo ${to} * * *` };
  const start = Date.parse(`2030-${day}T12:00Z`);
  const [opens, closes, opensAgain] = edges.map((edge) => `2030-${edge}:00Z`);

  expect(seenAt(window, start).status).toMatchObject({ nextUnpause: opens, nextPause: closes });
  expect(seenAt(window, start, Date.parse(opens)).status).toMatchObject({ nextPause: closes, nextUnpause: opensAgain });
  for (const minutesLate of [0, 45]) {
    const { status } = seenAt(window, start, Date.parse(closes) + minutesLate * 60_000);
    expect([isOpen(status), status.nextUnpause]).toEqual([false, opensAgain]);
  }
});

test.each([
  [{ from: "CRON_TZ=Europe/Olso 0 22 * * *" }, "Invalid time zone specified: Europe/Olso"],
  [{ from: "TZ=Europe/Oslo" }, "five fields"],
  [{ from: "@every 1h" }, "@every names no time of day"],
  [{ from: "0 25 * * *" }, 'spec.activeWindow.from: "0 25 * * *"'],
  [{ to: "0 0 6 * * *" }, "five fields"],
  [{ to: " " }, "five fields"],
  [{ to: "@sometimes" }, "spec.activeWindow.to"],
  [{ to: "0 0 31 2 *" }, "spec.activeWindow.to"],
  [{ to: nights.from }, "closes whenever it opens"],
])("the window %j keeps the cluster paused and says why", (mistake, why) => {
  const object = seenAt({ ...nights, ...mistake }, at(1, "12:00"), at(1, "23:00"));

  expect(object.status.activeWindowError).toContain(why);
  expect(fromSveltos(object, at(1, "23:00"))).toMatchObject({
    paused: true,
    pauseReason: expect.stringContaining(why),
  });
});
