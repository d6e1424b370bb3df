import { SNSClient, type SNSClientConfig } from "@aws-sdk/client-sns";
import type { Notifier } from "../../adapters/notify/notifier.ts";
import { snsNotifier } from "../../adapters/notify/sns.ts";

export function topicNotifier(topicArn: string, config: SNSClientConfig): Notifier {
  return snsNotifier({ client: new SNSClient(config), topicArn });
}
