# handrail check examples/airline-desk.yaml --cases examples/cases/airline-desk.yaml
- name: A small certificate needs nobody
  tool: send_certificate
  arguments: {user_id: u-1, amount: 99}
  expect: {verdict: allow}
- name: From 100 a clerk decides
  tool: send_certificate
  arguments: {user_id: u-1, amount: 100}
  expect: {verdict: pending, teams: [airline-clerks]}
- name: Above 2,000 a lead signs, and then the board
  tool: send_certificate
  arguments: {user_id: u-1, amount: 2000.01}
  expect: {teams: [airline-leads, airline-board]}
- name: An amount in words gets nowhere
  tool: send_certificate
  arguments: {user_id: u-1, amount: a thousand}
  expect: {verdict: deny, code: unevaluable}
- name: Business class goes to its own team
  tool: update_reservation_flights
  arguments: {reservation_id: R1, cabin: business}
  expect: {teams: [premium-desk]}
