/** Where messages go, and the record by which each is sent once. */
import { z } from "zod";
import { atomicList, dateTime, integer, optional, type Shape, text, uncheckedList } from "../crd/fields.ts";
import { objectReference } from "../resources/common.ts";

export const notification = z.object({
  name: z.string().describe("Names it in status."),
  type: z
    .enum(["KubernetesEvent", "Slack", "Webex", "Discord", "Teams", "Telegram", "SMTP", "Webhook"])
    .describe("The service."),
  notificationRef: optional(objectReference, "The Secret with the service's address and credentials."),
});

export type Notification = Shape<typeof notification>;

export const notificationSummary = z.object({
  name: z.string().describe("The notification."),
  status: z.enum(["Delivered", "FailedToDeliver"]).describe("What became of its last message."),
  failureMessage: text("Why it failed."),
});

export type NotificationSummary = Shape<typeof notificationSummary>;

const message = z.object({
  id: z.string().describe("The same for every try."),
  time: z.string().meta({ description: "When it was written.", format: "date-time" }),
  event: z.string().describe("A fixed word for what happened."),
  isTrouble: z.boolean().describe("Whether that needs attention."),
  title: z.string().describe("One line, with no text from a cluster."),
  text: z.string().describe("The rest."),
  pending: z.array(z.string()).describe("The notifications that have yet to deliver it."),
});

export type Message = Shape<typeof message>;

const announcement = z.object({
  subject: z.string().describe("What a message was about."),
  state: z.string().describe("Identifies what it said."),
  time: dateTime("When, if that holds the next one back."),
});

export type Announcement = Shape<typeof announcement>;

export const notificationRecord = z.object({
  since: dateTime("When notifications began. What had ended by then is not announced."),
  announced: uncheckedList(announcement, "What has been said last about each subject."),
  outbox: atomicList(message, "The messages that have not reached every service yet, oldest first."),
  dropped: integer(
    "How many messages were given up because the outbox was full, or a service refused them and took the next.",
  ),
  summaries: atomicList(notificationSummary, "What became of each notification's last message."),
});

export type NotificationRecord = Shape<typeof notificationRecord>;
