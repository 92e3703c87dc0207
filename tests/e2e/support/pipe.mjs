import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { until } from './environment.mjs';

/**
 * Makes the next reader of `file` wait. The result's `reached` waits for that reader, and `release` gives it
 * the text that the file had.
 */
export function stallReader(file) {
  const text = fs.readFileSync(file);
  fs.rmSync(file);
  execFileSync('mkfifo', [file]);
  let pipe;
  const open = () => {
    try {
      pipe = fs.openSync(file, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
      return true;
    } catch (error) {
      if (error.code !== 'ENXIO') throw error;
      return false;
    }
  };
  return {
    async reached() {
      await until(open, `a reader of ${file}`);
      fs.rmSync(file);
      fs.writeFileSync(file, text);
    },
    release() {
      fs.writeSync(pipe, text);
      fs.closeSync(pipe);
    },
  };
}
