# Copy this file into a bundle, and give the server SLACK_WEBHOOK_URL and --public-url.
targets:
  slack:
    http:
      url: ${SLACK_WEBHOOK_URL}

notify:
  approvers:
    target: slack
    states: [awaiting_approval, escalated, break]
    # A summary holds an agent's words, so it goes in plain_text, where Slack reads no link or mention.
    json: |
      {
        "text": $"Remit: {event.type}",
        "blocks": [
          {"type": "section", "text": {"type": "mrkdwn", "text": $"*{event.type}* <{event.data.url}|Open in Remit>"}},
          {"type": "section", "text": {"type": "plain_text", "emoji": false, "text": substring($"{event.data.action}: {event.data.summary}\n{event.data.formatted_amount}\n{event.data.message}", 0, 3000)}},
        ],
      }
