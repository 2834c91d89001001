'use strict';

// static.js KIND FOLDER: the files of that folder.

const { announce } = require('../lib/subject');

const [kind, folder] = process.argv.slice(2);

const servers = {
  ferrings() {
    const { createHttpServer, serveStatic } = require('ferrings');
    return createHttpServer(serveStatic(folder));
  },
  express() {
    const express = require('express');
    return require('node:http').createServer(express().use(express.static(folder)));
  },
};

const server = servers[kind]().listen(0, '127.0.0.1', () => announce(server.address().port));
