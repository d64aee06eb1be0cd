title: A simulated network
credit: Generated from a seed by the equations in helpers.data.simulate. Nothing here was measured.
simulate: {seed: 0, days: 1095, sites: 6}
target: PM2.5
validation_from: 2022-09-01
test_from: 2023-01-01
