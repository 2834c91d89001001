// Express on io_uring: only the import of createServer differs.

import express from 'express';
import { createServer } from 'ferrings/http';

const app = express();
app.get('/', (_request, response) => response.send('hello from Express'));

const server = createServer(app).listen(0, '127.0.0.1', async () => {
  const reply = await fetch(`http://127.0.0.1:${server.address().port}/`);
  console.log(`${await reply.text()} on ${server.info().backend}`);
  server.close();
});
