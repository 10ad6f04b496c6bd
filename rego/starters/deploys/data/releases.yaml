# Rego reads this file as data.releases.
services: [web, worker-*]
# Outside this window, a production deploy needs whoever is on call.
window:
  zone: Europe/Berlin
  days: [Mon, Tue, Wed, Thu]
  from: "09:00"
  until: "16:00"
  except: ["2026-12-24", "2026-12-31"]
