import { PublishCommand, type SNSClient } from "@aws-sdk/client-sns";
import { type Notifier, plainText } from "./notifier.ts";

/** SNS refuses a longer subject. */
const MAX_SUBJECT_LENGTH = 99;

export function snsNotifier({ client, topicArn }: { client: SNSClient; topicArn: string }): Notifier {
  return {
    // Only those whom the AWS account lets subscribe can read a topic.
    isClosed: async () => true,
    async send(notice) {
      const attribute = (StringValue: string) => ({ DataType: "String", StringValue });
      await client.send(
        new PublishCommand({
          TopicArn: topicArn,
          Subject: `Goblin: ${notice.headline}`.replace(/[^ -~]/g, "?").slice(0, MAX_SUBJECT_LENGTH),
          Message: plainText(notice),
          MessageAttributes: {
            project: attribute(notice.project),
            kind: attribute(notice.isTrouble ? "trouble" : "news"),
          },
        }),
      );
    },
  };
}
