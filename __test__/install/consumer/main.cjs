require('./smoke.cjs')(require('taskwarden'))
