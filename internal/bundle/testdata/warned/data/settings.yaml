blocked: [shady, evil]
accounts: [12345, 67890]
flags: {shady: true}
nobody: []
most: 1000
quoted_most: "1000"
enabled: no
strict: false
stage: prod
hours: {zone: Europe/Berln, days: [Mon], from: "09:00", until: "17:00"}
