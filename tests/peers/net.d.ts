declare module "node:net" {
  export class Server {
    listen(...args: unknown[]): Server;
  }
}
