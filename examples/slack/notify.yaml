# Copy this file into a bundle, and give the server SLACK_WEBHOOK_URL and --public-url.
targets:
  slack:
    http:
      url: ${SLACK_WEBHOOK_URL}

# Whatever can hold an agent's words goes in plain_text, where Slack reads no link or mention.
notify:
  approvers:
    target: slack
    states: [awaiting_approval]
    # A message that is delayed until after the decision would ask for nothing.
    when: event.data.state == "awaiting_approval"
    json: |
      {
        "text": $"Remit: approval needed for {event.data.action}",
        "blocks": [
          {"type": "section", "text": {"type": "mrkdwn", "text": concat(" ", [
            object.get({"reminder": "*Reminder: approval needed*", "fallback": "*Approval needed; stand-ins may now give it*"}, event.data.cause, "*Approval needed*"),
            $"by <!date^{floor(time.parse_rfc3339_ns(event.data.deadline) / 1000000000)}^\{date_short_pretty} \{time}|{event.data.deadline}>.",
            $"<{event.data.url}|Open in Remit>",
          ])}},
          {"type": "section", "text": {"type": "plain_text", "emoji": false, "text": substring(concat("\n", array.concat(
            [$"{event.data.action}: {event.data.summary}", event.data.formatted_amount, $"Waiting for: {concat(", ", event.data.groups)}"],
            [$"{name}: {value}" | some name, value in object.union(event.data.fields, {"why": event.data.reason}); value != ""],
          )), 0, 3000)}},
        ],
      }

  operators:
    target: slack
    states: [escalated, break]
    json: |
      {
        "text": $"Remit: {event.type}",
        "blocks": [
          {"type": "section", "text": {"type": "mrkdwn", "text": $"*{event.type}* <{event.data.url}|Open in Remit>"}},
          {"type": "section", "text": {"type": "plain_text", "emoji": false, "text": substring($"{event.data.action}: {event.data.summary}\n{event.data.formatted_amount}\n{event.data.message}", 0, 3000)}},
        ],
      }
