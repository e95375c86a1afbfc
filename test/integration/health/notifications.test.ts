import { createHmac } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { expect, onTestFinished, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";
import { notificationTo, startReceiver, startWebhook } from "../../support/receiver.ts";

const canary = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } };
const recordOf = async (fleet) => (await fleet.admin.get("RolloutPolicy", "fleet")).status?.notifications;

/** Each refuses what its service's documentation says that it refuses, and in the same form. */
const services = {
  slack: ({ headers, body }) => ({
    body:
      headers.authorization !== "Bearer slack-token"
        ? { ok: false, error: "invalid_auth" }
        : { ok: body.channel === "C1" && body.text.length <= 40_000 },
  }),
  webex: ({ headers, body }) => ({
    status: headers.authorization === "Bearer webex-token" && Buffer.byteLength(body.text) <= 7439 ? 200 : 400,
  }),
  discord: ({ headers, body }) => ({
    status:
      headers.authorization === "Bot discord-token" && body.content.length <= 2000 && body.nonce.length <= 25
        ? 200
        : 400,
  }),
  teams: ({ raw }) => ({ status: Buffer.byteLength(raw) <= 28_000 ? 202 : 413, body: "" }),
  telegram: ({ path, body }) =>
    path === "/telegram/bot1:telegram-token/sendMessage" && body.text.length <= 4096
      ? { body: { ok: true } }
      : { status: 400, body: { ok: false, description: "Bad Request" } },
  webhook: () => ({ status: 204, body: "" }),
};

async function startMailServer() {
  const mails = [];
  const server = new SMTPServer({
    allowInsecureAuth: true,
    disabledCommands: ["STARTTLS"],
    onAuth: ({ password }, _, done) => (password === "mail-password" ? done(null, { user: 1 }) : done(new Error("no"))),
    onData: (stream, { envelope }, done) =>
      void text(stream).then((raw) => {
        mails.push({ to: envelope.rcptTo.map(({ address }) => address), raw });
        done();
      }),
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { port: String(server.server.address().port), mails };
}

test("every service gets a message within its limits, in which text from a cluster is only text", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const { url, taken } = await startReceiver((request) => services[request.path.split("/")[1]](request));
  const { port, mails } = await startMailServer();
  const settings = {
    Slack: { SLACK_API_URL: `${url}/slack`, SLACK_TOKEN: "slack-token\n", SLACK_CHANNEL_ID: "C1" },
    Webex: { WEBEX_API_URL: `${url}/webex`, WEBEX_TOKEN: "webex-token", WEBEX_ROOM_ID: "R1" },
    Discord: { DISCORD_API_URL: `${url}/discord`, DISCORD_TOKEN: "discord-token", DISCORD_CHANNEL_ID: "1" },
    Teams: { TEAMS_WEBHOOK_URL: `${url}/teams` },
    Telegram: { TELEGRAM_API_URL: `${url}/telegram`, TELEGRAM_TOKEN: "1:telegram-token", TELEGRAM_CHAT_ID: "1" },
    Webhook: { WEBHOOK_URL: `${url}/webhook`, WEBHOOK_SECRET: "signing-key" },
    SMTP: {
      SMTP_HOST: "127.0.0.1",
      SMTP_PORT: port,
      SMTP_SENDER: "fleet@example.com",
      SMTP_PASSWORD: "mail-password",
      SMTP_RECIPIENTS: "a@example.com,b@example.com",
    },
  };
  const notifications = await Promise.all(Object.entries(settings).map((each) => notificationTo(fleet, ...each)));
  const why = `<!channel> @everyone \`\`\` [x](http://example.com)\r\nBcc: other@example.com\r\n${"€".repeat(3000)}`;
  await fleet.cluster("oslo").apply(fleet.configMap("state", { why }));
  const apiVersion = "lib.projectsveltos.io/v1beta1";
  const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target, name: "state" }];
  const evaluateHealth = `function evaluate()
    return {resources = {{resource = resources[1], status = "Degraded", message = resources[1].data.why}}} end`;
  const metadata = { name: "state" };
  await fleet.admin.apply({ apiVersion, kind: "HealthCheck", metadata, spec: { resourceSelectors, evaluateHealth } });
  const livenessChecks = ["a", "b", "c", "d"].map((name) => ({
    name,
    type: "HealthCheck",
    livenessSourceRef: metadata,
  }));
  const spec = { clusterSelector: { matchLabels: fleet.labels }, livenessChecks, notifications };

  await fleet.admin.apply({ apiVersion, kind: "ClusterHealthCheck", metadata, spec });

  await expect
    .poll(async () => (await fleet.admin.get("ClusterHealthCheck", "state")).status?.notifications?.summaries)
    .toEqual(
      notifications.map(({ name }) => ({ name, status: "Delivered" })).sort((a, b) => (a.name < b.name ? -1 : 1)),
    );
  expect(taken).toHaveLength(6);
  const { slack, webex, discord, teams, telegram, webhook } = Object.fromEntries(
    taken.map((request) => [request.path.split("/")[1], request]),
  );
  expect(slack.body).toMatchObject({ mrkdwn: false, link_names: false });
  expect(slack.body.text).toContain("&lt;!channel&gt;");
  expect(Object.keys(webex.body)).toEqual(["roomId", "text"]);
  expect(discord.body.allowed_mentions).toEqual({ parse: [] });
  expect(discord.body.content).toMatch(/^```\n[^`]+@everyone[^`]+\n```$/);
  expect(teams.raw).toContain("TextRun");
  expect(teams.raw).not.toContain('"TextBlock"');
  expect(telegram.body.entities).toEqual([{ type: "pre", offset: 0, length: telegram.body.text.length }]);
  const signed = [webhook.headers["webhook-id"], webhook.headers["webhook-timestamp"], webhook.raw].join(".");
  const signature = createHmac("sha256", "signing-key").update(signed).digest("base64");
  expect(webhook.headers["webhook-signature"]).toBe(`v1,${signature}`);
  expect(mails).toMatchObject([{ to: ["a@example.com", "b@example.com"] }]);
  expect(mails[0].raw.split("\r\n\r\n")[0]).not.toContain("other@");
});

test("a message that cannot be delivered shows in status, delays nothing, and arrives once after a crash", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  let isUp = false;
  const refusal = { status: 429, headers: { "retry-after": "1" }, body: { message: "signing-key is too eager" } };
  const { notification, tried, taken } = await startWebhook(fleet, () => (isUp ? {} : refusal));
  const hanging = await startReceiver(() => "hang");
  const teams = await notificationTo(fleet, "Teams", { TEAMS_WEBHOOK_URL: hanging.url });
  await applyPolicy(fleet, { notifications: [teams, notification] });
  await fleet.settled();
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")] });

  await expect
    .poll(async () => (await recordOf(fleet)).summaries)
    .toEqual([{ name: "webhook", status: "FailedToDeliver", failureMessage: expect.stringContaining("HTTP 429") }]);
  expect(JSON.stringify(await recordOf(fleet))).not.toContain("signing-key");
  await fleet.deploy("other", fleet.configMap("other"));
  await fleet.ready("other");
  await expect.poll(async () => (await recordOf(fleet)).outbox).toHaveLength(2);

  await fleet.kill();
  isUp = true;
  await fleet.start();

  await expect.poll(() => taken).toHaveLength(2);
  expect(taken.map(({ body }) => body.title)).toEqual(["Rollout complete: web", "Rollout complete: other"]);
  expect(taken[0].body.id).toBe(tried[0].body.id);
  await applyPolicy(fleet, { notifications: [notification] });
  await expect.poll(() => recordOf(fleet)).not.toHaveProperty("outbox");
  expect((await recordOf(fleet)).summaries).toEqual([{ name: "webhook", status: "Delivered" }]);
  expect(taken).toHaveLength(2);
});

test("a message that the service refuses is given up only when it takes the next", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  let [isMended, takesOthers] = [false, false];
  const { notification, taken } = await startWebhook(fleet, ({ body }) => {
    const isFirst = body.title.endsWith("first");
    if (isFirst) takesOthers = isMended;
    return isFirst || !takesOthers ? { status: 400 } : {};
  });
  await applyPolicy(fleet, { notifications: [notification] });
  await fleet.settled();
  for (const [index, name] of ["first", "second", "third"].entries()) {
    await fleet.deploy(name, fleet.configMap(name));
    await expect.poll(async () => (await recordOf(fleet)).outbox).toHaveLength(index + 1);
  }
  expect(await recordOf(fleet)).not.toHaveProperty("dropped");

  isMended = true;

  await expect.poll(() => recordOf(fleet)).not.toHaveProperty("outbox");
  expect(taken.map(({ body }) => body.title)).toEqual(["Rollout complete: second", "Rollout complete: third"]);
  expect(await recordOf(fleet)).toMatchObject({ dropped: 1, summaries: [{ status: "Delivered" }] });
});

test("a policy announces an approval, a halt, a rollback and a held withdrawal, and nothing from before it", async () => {
  const fleet = await startFleet({ clusters: { canary: { ring: "canary" }, oslo: {} } });
  const { notification, events, taken } = await startWebhook(fleet);
  const policy = async (spec) => {
    await applyPolicy(fleet, { notifications: [notification], ...spec });
    await fleet.settled();
  };
  const validateHealths = checkThat(fleet, "!resource.data.version.startsWith('bad')");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], validateHealths });
  const { status } = await fleet.ready("web");
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(status.history[0].endTime) + 1000);

  await policy({
    waves: [canary, { name: "rest", clusterSelector: { matchLabels: fleet.labels }, approval: "Manual" }],
  });
  await release(fleet, "2");
  await expect.poll(events).toEqual(["AwaitingPromotion"]);
  await fleet.fleetwright(.../fleetwright (rollout .*)/.exec(taken[0].body.text)[1].split(" "));
  await expect.poll(events).toEqual(["AwaitingPromotion", "RolloutComplete"]);
  expect(await versions(fleet, ["canary", "oslo"])).toEqual(["2", "2"]);

  await policy({ waves: [canary], progressDeadline: "1s", onFailure: "Rollback" });
  await release(fleet, "bad");
  await expect.poll(() => events().at(-1)).toBe("RolledBack");
  await policy({ waves: [canary], progressDeadline: "1s" });
  await release(fleet, "bad again");
  await expect.poll(() => events().at(-1)).toBe("RolloutHalted");

  await policy({ maxWithdrawals: 1 });
  await fleet.editProfile("web", { spec: { clusterSelector: { matchLabels: { ring: "none" } } } });
  await expect.poll(events).toContain("WithdrawalHeld");
  expect(new Set(events()).size).toBe(events().length);
});
