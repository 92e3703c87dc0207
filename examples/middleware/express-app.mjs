// node express-app.mjs
import express from 'express';
import { rateLimit } from './penstock.mjs';

const {
  PENSTOCK_URL = 'http://127.0.0.1:8081',
  PENSTOCK_TOKEN,
  PENSTOCK_TIMEOUT = 0.25,
  PORT = 3000,
} = process.env;

const app = express();
// Behind a proxy, also set Express's `trust proxy`, or all clients count as one.
app.use(
  rateLimit({
    url: PENSTOCK_URL,
    token: PENSTOCK_TOKEN,
    limits: ['per-ip'],
    timeoutMs: Number(PENSTOCK_TIMEOUT) * 1000,
  }),
);
app.get('/', (_, response) => {
  response.json({ hello: 'world' });
});
app.listen(Number(PORT), '127.0.0.1', () => console.log(`running on port ${PORT}`));
